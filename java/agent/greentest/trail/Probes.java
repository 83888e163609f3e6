package greentest.trail;

import greentest.protocol.Scope;
import greentest.protocol.UsageEvent;
import java.lang.ref.WeakReference;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;

/** What the project's own classes call. A class has one probe for being inspected, then one for each method. */
public final class Probes {
    /** Fixed, so that a compiled probe is one load and one branch. */
    private static final boolean[] SEEN = new boolean[1 << 20];
    /** Which blocks of probes have one that was seen, so that a scope's boundary need not look at all. */
    private static final int BLOCK_BITS = 7;
    private static final boolean[] STIRRED = new boolean[SEEN.length >> BLOCK_BITS];

    private static final Map<String, Probed> CLASSES = new ConcurrentHashMap<>();
    private static final Set<String> PACKAGES = ConcurrentHashMap.newKeySet();
    private static volatile int next;

    /** A class, and the loaders that have a copy of it. */
    static final class Probed {
        final int base;
        final String file;
        final List<String> methods;
        final List<WeakReference<ClassLoader>> loaders = new CopyOnWriteArrayList<>();

        Probed(int base, String file, List<String> methods) {
            this.base = base;
            this.file = file;
            this.methods = methods;
        }
    }

    private Probes() {}

    /** Called first in every method. It calls nothing: even a call that is never made slows a hot loop. */
    public static void hit(int probe) {
        if (!SEEN[probe]) {
            SEEN[probe] = true;
            STIRRED[probe >> BLOCK_BITS] = true;
        }
    }

    /**
     * The probes that have been hit since this was last asked. Another thread may be between its two stores,
     * which only a {@code thorough} look makes up for.
     */
    static String takeHits(boolean thorough) {
        StringBuilder hits = new StringBuilder();
        for (int block = next >> BLOCK_BITS; block >= 0; block--) {
            if (thorough || STIRRED[block]) {
                STIRRED[block] = false;
                for (int probe = block << BLOCK_BITS; probe < (block + 1) << BLOCK_BITS; probe++) {
                    if (SEEN[probe]) {
                        SEEN[probe] = false;
                        hits.append(probe).append(' ');
                    }
                }
            }
        }
        return hits.toString();
    }

    /** Called first in a static initialiser. */
    public static void initialises(Class<?> type) {
        Trail.open(scopeOf(type));
    }

    /** Called however a static initialiser ends. */
    public static void initialised(Class<?> type) {
        Trail.close(scopeOf(type));
        Statics.initialised(type);
    }

    /** The scope of what is done once for a class, and counts for all who use it. */
    public static String scopeOf(Class<?> type) {
        return Scope.ofClass(type.getName().replace('.', '/'));
    }

    /** Gives a class its probes, and returns the first. */
    public static synchronized int register(String name, String file, List<String> methods, ClassLoader loader) {
        Probed probed = CLASSES.get(name.replace('/', '.'));
        if (probed == null || !probed.file.equals(file) || !probed.methods.equals(methods)) {
            if (next + methods.size() + 1 >= SEEN.length) {
                throw new IllegalStateException("more than a million methods are loaded");
            }
            probed = new Probed(next, file, methods);
            next += 1 + methods.size();
            CLASSES.put(name.replace('/', '.'), probed);
            PACKAGES.add(packageOf(name.replace('/', '.')));
            Trail.add(UsageEvent.probes(name, file, methods));
        }
        probed.loaders.add(new WeakReference<>(loader));
        return probed.base;
    }

    /** A class has been defined that has no probes. Its loader will not search for it again. */
    public static void borrowed(String name) {
        String className = name.replace('/', '.');
        if (isNearby(className)) {
            Trail.add(UsageEvent.classLookup(className, Scope.LIBRARY));
        }
    }

    /** Whether a class is in a package that the project is known to have. */
    static boolean isNearby(String className) {
        return PACKAGES.contains(packageOf(className));
    }

    private static String packageOf(String className) {
        return className.substring(0, className.lastIndexOf('.') + 1);
    }

    static Probed of(String className) {
        return CLASSES.get(className);
    }

    static void inspected(Class<?> type) {
        Probed probed = CLASSES.get(type.getName());
        if (probed != null && !SEEN[probed.base] && !Reader.current().isOurs) {
            hit(probed.base);
        }
    }
}
