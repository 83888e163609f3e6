package greentest.trail;

import greentest.protocol.UsageEvent;
import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** Spring's cached contexts. Each is a scope, which also gets its lazy beans and what tests leave in its beans. */
public final class Contexts {
    private static final Map<String, List<WeakReference<Object>>> BEANS = new HashMap<>();
    private static final Map<String, Long> PRINTS = new HashMap<>();
    /** Those that the running classes have asked for. */
    private static final Set<String> IN_USE = new LinkedHashSet<>();
    private static int beansInTheMaking;

    private Contexts() {}

    /** A test has asked for a context. */
    public static synchronized void used(String scope) {
        IN_USE.add(scope);
        Trail.addOnce(UsageEvent.scopeUsed(scope));
    }

    /** A context's loading has ended. */
    public static synchronized void loaded(String scope) {
        Trail.close(scope);
        hasChanged(scope);
    }

    /** The making of a bean starts or ends, which may be long after its context has loaded. */
    public static synchronized void makesBean(boolean starts) {
        beansInTheMaking += starts ? 1 : -1;
        for (String scope : IN_USE) {
            if (starts) {
                Trail.open(scope);
            } else {
                Trail.close(scope);
            }
        }
    }

    static synchronized void made(Object bean) {
        String name = bean.getClass().getName();
        // Spring also initialises each test object as if it were a bean.
        if (beansInTheMaking > 0 && (Heap.isLookedInto(name) || name.endsWith("CacheManager"))) {
            for (String scope : IN_USE) {
                BEANS.putIfAbsent(scope, new ArrayList<>());
                BEANS.get(scope).add(new WeakReference<>(bean));
            }
        }
    }

    /** The contexts in use whose beans have changed since this was last asked. */
    public static synchronized List<String> filled(boolean areDone) {
        List<String> filled = new ArrayList<>();
        for (String scope : IN_USE) {
            if (hasChanged(scope)) {
                filled.add(scope);
            }
        }
        if (areDone) {
            IN_USE.clear();
        }
        return filled;
    }

    private static boolean hasChanged(String scope) {
        List<Object> beans = new ArrayList<>();
        for (WeakReference<Object> bean : BEANS.getOrDefault(scope, new ArrayList<>())) {
            beans.add(bean.get());
        }
        long now = Heap.fingerprint(beans.toArray());
        Long before = PRINTS.put(scope, now);
        return now == Heap.UNKNOWN || before == null || now != before;
    }
}
