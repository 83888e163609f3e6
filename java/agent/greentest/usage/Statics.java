package greentest.usage;

import java.lang.ref.WeakReference;
import java.lang.reflect.Field;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/**
 * Tells whether a test has changed what a static field of the project leads to, such as a lazy singleton, a cache or
 * a registry.
 */
public final class Statics {
    /** The initialiser's method name. As a key among a class's fields, it marks that the initialiser has ended. */
    private static final String STATIC_INITIALISER = "<clinit>()V";

    /** For each class, its static fields' last fingerprints. */
    private static final ClassValue<Map<String, Long>> FINGERPRINTS = new ClassValue<Map<String, Long>>() {
        @Override
        protected Map<String, Long> computeValue(Class<?> type) {
            return new ConcurrentHashMap<>();
        }
    };

    private Statics() {}

    /** Takes each field's first fingerprint as the static initialiser ends, so that its writes are not a test's. */
    static void initialised(Class<?> type) {
        ThreadState thread = ThreadState.current();
        boolean wasInAgent = thread.isInAgent;
        thread.isInAgent = true;
        try {
            FINGERPRINTS.get(type).put(STATIC_INITIALISER, 0L);
            for (Field field : type.getDeclaredFields()) {
                if (Heap.canHoldState(field)) {
                    hasChanged(field);
                }
            }
        } catch (RuntimeException | LinkageError e) {
            // The class's fields then count as changed by the first test that reads them.
        } finally {
            thread.isInAgent = wasInAgent;
        }
    }

    /** Whether {@code package/Class.field} has changed since this was last asked. */
    public static boolean hasChanged(String field) {
        String className = field.substring(0, field.indexOf('.')).replace('/', '.');
        Probes.Probed probed = Probes.of(className);
        if (probed == null) {
            return false;
        }
        boolean changed = false;
        try {
            for (WeakReference<ClassLoader> reference : probed.loaders) {
                ClassLoader loader = reference.get();
                Class<?> type = loader == null ? null : Class.forName(className, false, loader);
                if (type != null && isSafeToRead(type)) {
                    changed |= hasChanged(type.getDeclaredField(field.substring(className.length() + 1)));
                }
            }
        } catch (ReflectiveOperationException | RuntimeException | LinkageError e) {
            return true;
        }
        return changed;
    }

    /**
     * Whether the static initialisers of the class and its superclasses have run. If not, reading a field would run
     * them, and the field holds nothing yet.
     */
    private static boolean isSafeToRead(Class<?> type) {
        for (Class<?> owner = type; owner != null; owner = owner.getSuperclass()) {
            Probes.Probed probed = Probes.of(owner.getName());
            if (probed != null && probed.methods.contains(STATIC_INITIALISER) && !FINGERPRINTS.get(owner).containsKey(STATIC_INITIALISER)) {
                return false;
            }
        }
        return true;
    }

    private static boolean hasChanged(Field field) {
        Map<String, Long> fingerprints = FINGERPRINTS.get(field.getDeclaringClass());
        long before = fingerprints.getOrDefault(field.getName(), 0L);
        // A field that could not be fingerprinted is not walked again, which would be slow. It counts as changed.
        long now = before == Heap.UNKNOWN ? before : Heap.ofStaticField(field);
        fingerprints.put(field.getName(), now);
        return now == Heap.UNKNOWN || now != before;
    }
}
