package greentest.usage;

import greentest.protocol.Scope;
import greentest.protocol.UsageEvent;
import java.lang.ref.WeakReference;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;

/**
 * The probes that are woven into the project's classes. A class's first probe records that it was inspected through
 * reflection. Each of its other probes records that one method was entered.
 */
public final class Probes {
    /**
     * For each probe, whether it has been hit. The array has a fixed size, so that the JIT compiles a probe to one
     * load and one branch.
     */
    private static final boolean[] SEEN = new boolean[1 << 20];
    /**
     * Probes are grouped in blocks. {@code BLOCK_HIT} says which blocks have a hit, so that collecting the hits at
     * the start or end of a scope need not scan every probe.
     */
    private static final int BLOCK_BITS = 7;
    private static final boolean[] BLOCK_HIT = new boolean[SEEN.length >> BLOCK_BITS];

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
            BLOCK_HIT[probe >> BLOCK_BITS] = true;
        }
    }

    /**
     * The probes that have been hit since the last call. Another thread may have set a probe's flag but not yet
     * the flag of its block. A {@code thorough} call scans every block, and so finds that probe too.
     */
    static String takeHits(boolean thorough) {
        StringBuilder hits = new StringBuilder();
        for (int block = next >> BLOCK_BITS; block >= 0; block--) {
            if (thorough || BLOCK_HIT[block]) {
                BLOCK_HIT[block] = false;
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
        UsageLog.open(scopeOf(type));
    }

    /** Called however a static initialiser ends. */
    public static void initialised(Class<?> type) {
        UsageLog.close(scopeOf(type));
        Statics.initialised(type);
    }

    /**
     * The scope of the work that is done once for a class. That work counts for every test that uses the class.
     */
    public static String scopeOf(Class<?> type) {
        return Scope.ofClass(type.getName().replace('.', '/'));
    }

    /** Gives a class its probes, and returns the number of the first probe. */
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
            UsageLog.add(UsageEvent.probes(name, file, methods));
        }
        probed.loaders.add(new WeakReference<>(loader));
        return probed.base;
    }

    /**
     * Called when a class is defined without probes. If the class is in one of the project's packages, records its
     * lookup for all later tests, because its loader will not search for it again.
     */
    public static void definedWithoutProbes(String name) {
        String className = name.replace('/', '.');
        if (isInProjectPackage(className)) {
            UsageLog.add(UsageEvent.classLookup(className, Scope.LIBRARY));
        }
    }

    /** Whether a class is in a package that the project is known to have. */
    static boolean isInProjectPackage(String className) {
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
        if (probed != null && !SEEN[probed.base] && !ThreadState.current().isInAgent) {
            hit(probed.base);
        }
    }
}
