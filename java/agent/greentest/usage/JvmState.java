package greentest.usage;

import greentest.protocol.Scope;
import greentest.protocol.UsageEvent;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TimeZone;
import java.util.concurrent.ConcurrentHashMap;

/**
 * Detects what a test class has changed in the JDK's own state: system properties, and defaults such as the
 * locale.
 */
public final class JvmState {
    private static final String[] JDK = {"greentest.", "java.", "javax.", "jdk.", "sun.", "com.sun."};

    /** The properties that earlier classes have left changed. Each is a scope. */
    private static final Set<String> LEFT = ConcurrentHashMap.newKeySet();

    /** The values of the properties and defaults before the running classes first set them. */
    private static final Map<Object, Object> PROPERTIES = new HashMap<>();
    private static Map<Object, Object> allProperties;
    private static List<Object> defaults;
    private static boolean hasSetOthers;

    private JvmState() {}

    static void readsProperty(Object name) {
        if (name != null && LEFT.contains(name)) {
            UsageLog.addOnce(UsageEvent.scopeUsed(Scope.property(name.toString())));
        }
    }

    static synchronized void setsProperty(String name) {
        if (!PROPERTIES.containsKey(name) && isWatched(firstOutside(JDK))) {
            PROPERTIES.put(name, System.getProperties().get(name));
        }
    }

    /**
     * Called for {@code System.getProperties} and {@code setProperties}, after which the caller can read or write any
     * property without a tap.
     */
    static synchronized void takesAllProperties() {
        String caller = firstOutside(new String[] {"greentest.", "java.lang.System"});
        if (Callers.startsWithAny(caller, JDK) || caller.startsWith("org.apache.maven.surefire.")) {
            return;
        }
        for (String name : LEFT) {
            readsProperty(name);
        }
        if (allProperties == null && isWatched(caller)) {
            allProperties = new HashMap<>(System.getProperties());
        }
    }

    /**
     * Called before the locale, the time zone or a standard stream is set. Saves the current values to compare
     * them later, because tests often set one and then restore it.
     */
    static synchronized void setsCommonDefault() {
        if (defaults == null && isWatched(firstOutside(JDK))) {
            defaults = commonDefaults();
        }
    }

    static synchronized void setsOtherDefault() {
        hasSetOthers |= isWatched(firstOutside(JDK));
    }

    /**
     * The scopes that have changed since the last call. A changed default is reported as {@code Scope.LIBRARY},
     * since any later class may use the default.
     */
    public static synchronized List<String> changed() {
        Set<Object> names = new HashSet<>(PROPERTIES.keySet());
        if (allProperties != null) {
            names.addAll(allProperties.keySet());
            names.addAll(System.getProperties().keySet());
        }
        List<String> scopes = new ArrayList<>();
        for (Object name : names) {
            Object before = PROPERTIES.containsKey(name) ? PROPERTIES.get(name) : allProperties.get(name);
            if (!Objects.equals(before, System.getProperties().get(name))) {
                LEFT.add(name.toString());
                scopes.add(Scope.property(String.valueOf(name)));
            }
        }
        if (hasSetOthers || (defaults != null && !defaults.equals(commonDefaults()))) {
            scopes.add(Scope.LIBRARY);
        }
        PROPERTIES.clear();
        allProperties = null;
        defaults = null;
        hasSetOthers = false;
        return scopes;
    }

    private static List<Object> commonDefaults() {
        return Arrays.asList(Locale.getDefault(), Locale.getDefault(Locale.Category.DISPLAY),
                Locale.getDefault(Locale.Category.FORMAT), TimeZone.getDefault(), System.in, System.out, System.err);
    }

    private static boolean isWatched(String className) {
        return Probes.of(className) != null || !(className.isEmpty() || Libraries.isStateless(className));
    }

    /** The nearest class on the stack that is in none of these packages, or "". */
    private static String firstOutside(String[] packages) {
        for (StackTraceElement frame : new Throwable().getStackTrace()) {
            if (!Callers.startsWithAny(frame.getClassName(), packages)) {
                return frame.getClassName();
            }
        }
        return "";
    }
}
