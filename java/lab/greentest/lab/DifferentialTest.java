package greentest.lab;

import greentest.lab.Protocol.Reply;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.ObjectInputStream;
import java.io.ObjectStreamClass;
import java.lang.invoke.MethodType;
import java.lang.reflect.Constructor;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/**
 * Looks for a difference in behaviour that the tests missed. It makes the same calls on the original method and on a
 * variant: the calls that {@link MethodRecorder} recorded, and each again with one argument mutated.
 */
final class DifferentialTest {
    private static final long CALL_TIMEOUT_SECONDS = 3;
    private static final long TIME_LIMIT_NANOS = TimeUnit.SECONDS.toNanos(2);

    private final String method;
    private final ClassLoader original;
    private final ClassLoader variant;
    private boolean hasHung;

    /** {@code method} is written as {@code a/Cart.total(I)J}. */
    DifferentialTest(String method, ClassLoader original, ClassLoader variant) {
        this.method = method;
        this.original = original;
        this.variant = variant;
    }

    /** Compares until the first difference, a call that hangs, or the time limit. */
    Reply run(List<byte[]> calls) throws InterruptedException {
        long start = System.nanoTime();
        int matchingCalls = 0;
        // Time may run out, so every kind of mutation is tried on one call before the next call starts.
        for (byte[] call : calls) {
            for (int mutation = 0; !hasHung && System.nanoTime() - start < TIME_LIMIT_NANOS; mutation++) {
                String expected = outcome(original, call, mutation);
                if (expected == null) {
                    break;
                }
                if (expected.isEmpty()) {
                    continue;
                }
                if (expected.equals(outcome(variant, call, mutation))) {
                    matchingCalls++;
                } else if (expected.equals(outcome(original, call, mutation))) {
                    // A difference counts only if the original repeats its outcome, which may depend on chance or
                    // on the clock.
                    return Reply.compared(true, matchingCalls, hasHung);
                }
            }
        }
        return Reply.compared(false, matchingCalls, hasHung);
    }

    /**
     * Makes one call, and describes what it did: its result with the receiver and arguments afterwards, or the
     * class of its exception. Returns null if the call cannot be made or hangs, or if {@code mutation} is past the
     * last one for this call. Returns an empty string if the mutation does not apply to the argument's type.
     */
    private String outcome(ClassLoader loader, byte[] call, int mutation) throws InterruptedException {
        Callable<String> work = () -> invoke(loader, deserialize(call, loader), mutation);
        FutureTask<String> task = new FutureTask<>(work);
        Thread thread = new Thread(task);
        thread.setContextClassLoader(loader);
        thread.start();
        try {
            return task.get(CALL_TIMEOUT_SECONDS, TimeUnit.SECONDS);
        } catch (ExecutionException e) {
            return null;
        } catch (TimeoutException e) {
            hasHung = true;
            return null;
        }
    }

    /**
     * {@code call} is the receiver, then the arguments. Mutation 0 changes nothing. After that, each argument in
     * turn has {@link ArgumentMutator#KINDS} consecutive mutation numbers.
     */
    private String invoke(ClassLoader loader, Object[] call, int mutation) throws ReflectiveOperationException {
        if (mutation > 0) {
            int argument = 1 + (mutation - 1) / ArgumentMutator.KINDS;
            if (argument >= call.length) {
                return null;
            }
            call[argument] = ArgumentMutator.mutate(call[argument], (mutation - 1) % ArgumentMutator.KINDS);
            if (call[argument] == null) {
                return "";
            }
        }
        int dot = method.indexOf('.');
        int parameters = method.indexOf('(');
        Class<?> type = loader.loadClass(method.substring(0, dot).replace('/', '.'));
        Class<?>[] types = MethodType.fromMethodDescriptorString(method.substring(parameters), loader).parameterArray();
        Method target = type.getDeclaredMethod(method.substring(dot + 1, parameters), types);
        target.setAccessible(true);
        if (call[0] == null && !Modifier.isStatic(target.getModifiers())) {
            Constructor<?> constructor = type.getDeclaredConstructor();
            constructor.setAccessible(true);
            call[0] = constructor.newInstance();
        }
        try {
            Object result = target.invoke(call[0], Arrays.copyOfRange(call, 1, call.length));
            return ObjectDump.of(new Object[] {result, call});
        } catch (InvocationTargetException e) {
            return e.getCause().getClass().getName();
        }
    }

    private static Object[] deserialize(byte[] call, ClassLoader loader) throws IOException, ClassNotFoundException {
        try (ObjectInputStream in = new ObjectInputStream(new ByteArrayInputStream(call)) {
            @Override
            protected Class<?> resolveClass(ObjectStreamClass type) throws ClassNotFoundException {
                return Class.forName(type.getName(), false, loader);
            }
        }) {
            return (Object[]) in.readObject();
        }
    }
}
