package greentest.lab;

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
import java.util.Base64;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/** Calls the old and the new method alike, with recorded arguments and with each of them nudged. */
final class Comparison {
    private static final long CALL_SECONDS = 3;
    private static final long PATIENCE = TimeUnit.SECONDS.toNanos(2);

    private final String method;
    private final ClassLoader old;
    private final ClassLoader changed;
    private boolean hasHung;

    /** {@code method} is such as {@code a/Cart.total(I)J}. */
    Comparison(String method, ClassLoader old, ClassLoader changed) {
        this.method = method;
        this.old = old;
        this.changed = changed;
    }

    /** Whether they were the same, on how many inputs, and whether a call is still running. */
    List<String> on(String calls) throws InterruptedException {
        long start = System.nanoTime();
        int compared = 0;
        // Each kind of nudge has its turn on a call before the next call has, since time may run out.
        for (String call : calls.isEmpty() ? new String[0] : calls.split(" ")) {
            for (int nudge = 0; !hasHung && System.nanoTime() - start < PATIENCE; nudge++) {
                String expected = outcome(old, call, nudge);
                if (expected == null) {
                    break;
                }
                if (expected.isEmpty()) {
                    continue;
                }
                // The old one is asked again, in case it goes by chance or the clock.
                if (!expected.equals(outcome(changed, call, nudge)) && expected.equals(outcome(old, call, nudge))) {
                    return List.of("differs", Integer.toString(compared), Boolean.toString(hasHung));
                }
                compared++;
            }
        }
        return List.of("same", Integer.toString(compared), Boolean.toString(hasHung));
    }

    /** Null if the call cannot be made or has no more nudges; empty if this nudge does not apply. */
    private String outcome(ClassLoader loader, String call, int nudge) throws InterruptedException {
        Callable<String> work = () -> invoke(loader, read(call, loader), nudge);
        FutureTask<String> task = new FutureTask<>(work);
        Thread thread = new Thread(task);
        thread.setContextClassLoader(loader);
        thread.start();
        try {
            return task.get(CALL_SECONDS, TimeUnit.SECONDS);
        } catch (ExecutionException e) {
            return null;
        } catch (TimeoutException e) {
            hasHung = true;
            return null;
        }
    }

    private String invoke(ClassLoader loader, Object[] call, int nudge) throws ReflectiveOperationException {
        if (nudge > 0) {
            int place = 1 + (nudge - 1) / Nudges.KINDS;
            if (place >= call.length) {
                return null;
            }
            call[place] = Nudges.of(call[place], (nudge - 1) % Nudges.KINDS);
            if (call[place] == null) {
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
            return Portrait.of(new Object[] {result, call});
        } catch (InvocationTargetException e) {
            return e.getCause().getClass().getName();
        }
    }

    private static Object[] read(String call, ClassLoader loader) throws IOException, ClassNotFoundException {
        try (ObjectInputStream in = new ObjectInputStream(new ByteArrayInputStream(Base64.getDecoder().decode(call))) {
            @Override
            protected Class<?> resolveClass(ObjectStreamClass type) throws ClassNotFoundException {
                return Class.forName(type.getName(), false, loader);
            }
        }) {
            return (Object[]) in.readObject();
        }
    }
}
