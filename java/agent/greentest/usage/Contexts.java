package greentest.usage;

import greentest.protocol.UsageEvent;
import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * Tracks Spring's cached contexts. Each context is a scope that covers the loading of the context, the creation of
 * its lazy beans, and the state that tests leave in its beans.
 */
public final class Contexts {
    private static final Map<String, List<WeakReference<Object>>> BEANS = new HashMap<>();
    private static final Map<String, Long> FINGERPRINTS = new HashMap<>();
    /** The scopes of the contexts that the running classes have asked for. */
    private static final Set<String> IN_USE = new LinkedHashSet<>();
    private static int beansBeingCreated;
    private static volatile int contextsBeingLoaded;

    private Contexts() {}

    /** A test has asked for a context. */
    public static synchronized void used(String scope) {
        IN_USE.add(scope);
        UsageLog.addOnce(UsageEvent.scopeUsed(scope));
    }

    /** A context starts to load. */
    public static synchronized void loads(String scope) {
        UsageLog.open(scope);
        contextsBeingLoaded++;
    }

    static boolean isLoading() {
        return contextsBeingLoaded > 0;
    }

    /** A context's loading has ended. */
    public static synchronized void loaded(String scope) {
        contextsBeingLoaded--;
        UsageLog.close(scope);
        hasChanged(scope);
    }

    /**
     * Called when Spring starts or finishes creating a bean, which may be long after the bean's context has
     * loaded.
     */
    public static synchronized void makesBean(boolean starts) {
        beansBeingCreated += starts ? 1 : -1;
        for (String scope : IN_USE) {
            if (starts) {
                UsageLog.open(scope);
            } else {
                UsageLog.close(scope);
            }
        }
    }

    static synchronized void made(Object bean) {
        String name = bean.getClass().getName();
        // Ignore the object unless a bean is being created: Spring also initialises each test object as if it were
        // a bean.
        if (beansBeingCreated > 0 && (Heap.isLookedInto(name) || name.endsWith("CacheManager"))) {
            for (String scope : IN_USE) {
                BEANS.putIfAbsent(scope, new ArrayList<>());
                BEANS.get(scope).add(new WeakReference<>(bean));
            }
        }
    }

    /**
     * The contexts in use whose beans have changed since the last call. If {@code noClassIsRunning}, no context
     * counts as in use afterwards.
     */
    public static synchronized List<String> changed(boolean noClassIsRunning) {
        List<String> changed = new ArrayList<>();
        for (String scope : IN_USE) {
            if (hasChanged(scope)) {
                changed.add(scope);
            }
        }
        if (noClassIsRunning) {
            IN_USE.clear();
        }
        return changed;
    }

    private static boolean hasChanged(String scope) {
        List<Object> beans = new ArrayList<>();
        for (WeakReference<Object> bean : BEANS.getOrDefault(scope, new ArrayList<>())) {
            beans.add(bean.get());
        }
        long now = Heap.fingerprint(beans.toArray());
        Long before = FINGERPRINTS.put(scope, now);
        return now == Heap.UNKNOWN || before == null || now != before;
    }
}
