package greentest.usage;

import static java.nio.charset.StandardCharsets.UTF_8;

import greentest.protocol.Scope;
import java.io.BufferedReader;
import java.io.File;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.lang.ref.WeakReference;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;

/**
 * Tells whether a test class has left something in a library's static fields, such as a row in an embedded
 * database. Libraries have no probes, so all of them together form one scope. Every later class that calls any
 * library depends on that scope.
 */
public final class Libraries {
    /**
     * Once this many objects have been compared in total, the comparing stops, because it is cheaper to assume
     * that the libraries have changed.
     */
    private static final long MAX_OBJECTS = 3_000_000;

    /** A class with static fields, which may not have been initialised. */
    private static final class Loaded {
        final String name;
        final WeakReference<ClassLoader> loader;

        Loaded(String name, ClassLoader loader) {
            this.name = name;
            this.loader = new WeakReference<>(loader);
        }
    }

    private static final Queue<Loaded> CLASSES = new ConcurrentLinkedQueue<>();
    private static final Map<String, Long> FINGERPRINTS = new ConcurrentHashMap<>();
    private static String[] stateless = {};
    private static volatile boolean isUnknown;
    private static long objectsCompared;
    private static Object unsafe;
    private static Method shouldBeInitialized;

    private Libraries() {}

    /** Reads {@code stateless-packages.txt}. */
    public static void install(File packages) throws IOException {
        List<String> prefixes = new ArrayList<>();
        try (BufferedReader lines = new BufferedReader(new InputStreamReader(new FileInputStream(packages), UTF_8))) {
            for (String line = lines.readLine(); line != null; line = lines.readLine()) {
                if (!line.isEmpty() && !line.startsWith("#")) {
                    prefixes.add(line);
                }
            }
        }
        stateless = prefixes.toArray(new String[0]);
    }

    /** Whether a class, named with dots, is known to keep nothing for later tests. */
    public static boolean isStateless(String className) {
        return Callers.startsWithAny(className, stateless);
    }

    /** Whether static fields are still being compared. If not, there is no need to register further classes. */
    public static boolean areCompared() {
        return !isUnknown;
    }

    /** A library's class with static fields is being loaded. */
    public static void register(String className, ClassLoader loader) {
        CLASSES.add(new Loaded(className, loader));
    }

    /** Called first in a static initialiser, which may call the project's code, as through a service file. */
    public static void initialises(Class<?> type) {
        UsageLog.open(Scope.LIBRARY_STATE);
    }

    /**
     * Called however a static initialiser ends. Takes the first fingerprint, since the initial values are not a
     * test's changes.
     */
    public static void initialised(Class<?> type) {
        UsageLog.close(Scope.LIBRARY_STATE);
        ThreadState thread = ThreadState.current();
        boolean wasInAgent = thread.isInAgent;
        thread.isInAgent = true;
        try {
            hasChanged(type);
        } finally {
            thread.isInAgent = wasInAgent;
        }
    }

    /** Whether any static field has changed, or may have changed, since the last call. */
    public static boolean haveChanged() {
        boolean changed = false;
        long before = Heap.objectsSeen();
        for (Loaded loaded : CLASSES) {
            ClassLoader loader = loaded.loader.get();
            if (loader == null || isUnknown) {
                continue;
            }
            try {
                Class<?> type = Class.forName(loaded.name, false, loader);
                // Skip a class that is not initialised, since reading one of its fields would run its initialiser.
                changed |= isInitialised(type) && hasChanged(type);
            } catch (ClassNotFoundException | LinkageError e) {
                // Forget the class: it could not be defined, and so holds nothing.
                CLASSES.remove(loaded);
            } catch (ReflectiveOperationException | RuntimeException e) {
                isUnknown = true;
            }
            isUnknown |= objectsCompared + Heap.objectsSeen() - before > MAX_OBJECTS;
        }
        objectsCompared += Heap.objectsSeen() - before;
        return changed || isUnknown;
    }

    private static boolean hasChanged(Class<?> type) {
        long now = isUnknown ? Heap.UNKNOWN : Heap.ofStaticFields(type);
        isUnknown |= now == Heap.UNKNOWN;
        Long before = FINGERPRINTS.put(type.getName() + " " + System.identityHashCode(type), now);
        return now != (before == null ? 0 : before);
    }

    private static boolean isInitialised(Class<?> type) throws ReflectiveOperationException {
        if (unsafe == null) {
            boolean isJava8 = System.getProperty("java.specification.version").startsWith("1.");
            Field instance = Class.forName(isJava8 ? "sun.misc.Unsafe" : "jdk.internal.misc.Unsafe").getDeclaredField("theUnsafe");
            unsafe = Heap.unlock(instance).get(null);
            shouldBeInitialized = instance.getType().getMethod("shouldBeInitialized", Class.class);
        }
        return !(Boolean) shouldBeInitialized.invoke(unsafe, type);
    }
}
