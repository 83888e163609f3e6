package greentest.usage;

import greentest.protocol.Scope;
import greentest.protocol.UsageEvent;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/**
 * Records the reads of environment variables and system properties.
 *
 * <p>Spring Boot lists all of both, but only to find those that bind to a property which it is asked for. So its
 * listing is not recorded. The prefix of each such property is, and stands for all that could bind to it.
 */
final class Environment {
    private static final String BOOT_SOURCES = "org.springframework.boot.context.properties.source.";
    private static final String BOOT_BINDER = "org.springframework.boot.context.properties.bind.";
    /** To detect Kubernetes, Spring Boot looks for any variable whose name ends in {@code _SERVICE_HOST}. */
    private static final String CLOUD_DETECTION = "org.springframework.boot.cloud.CloudPlatform$";
    /** The packages between a listing and the code that has asked for it. */
    private static final String[] PASS_THROUGH = {
        "greentest.", "java.", "jdk.internal.", "sun.", "org.springframework.core.env.", "org.springframework.util.",
        "org.springframework.boot.env.", "org.springframework.core.CollectionFactory",
    };
    /** Surefire sets the properties, and lists them for its reports. */
    private static final String SUREFIRE = "org.apache.maven.surefire.";

    /** On Java 8, the system properties are read through {@code Hashtable}'s methods, which have no taps. */
    static final boolean ARE_PROPERTIES_TAPPED = !System.getProperty("java.specification.version").startsWith("1.");

    private static final Object SYSTEM_PROPERTIES = System.getProperties();
    /** The properties that count for all later classes already. */
    private static final Set<String> RETAINED = ConcurrentHashMap.newKeySet();

    /** The methods of libraries that have listed the environment. */
    private static final Set<String> LISTERS = ConcurrentHashMap.newKeySet();

    private Environment() {}

    static boolean isSystemProperties(Object properties) {
        return properties == SYSTEM_PROPERTIES;
    }

    static void readsVariable(String name) {
        if (UsageLog.hasRecorded(Tap.VARIABLE, name)) {
            return;
        }
        StackTraceElement[] stack = new Throwable().getStackTrace();
        String retainedBy = Callers.retainingScope(stack);
        // A library may list the names and then fetch each value. It has not asked for any one of them by name.
        boolean isFromList = LISTERS.contains(methodAt(stack, skip(stack, 0, PASS_THROUGH)));
        if (retainedBy != null && isFromList) {
            UsageLog.addOnce(UsageEvent.environment(retainedBy));
        } else if (retainedBy != null && UsageLog.isNew(Tap.VARIABLE, name)) {
            UsageLog.add(UsageEvent.variable(name, retainedBy));
        }
    }

    static void readsProperty(String name) {
        if (RETAINED.contains(name) || UsageLog.hasRecorded(Tap.PROPERTY_READ, name)) {
            return;
        }
        // A context looks up thousands of names as it loads, and inspecting the stack for each would be too slow.
        boolean isInContext = Contexts.isLoading();
        String retainedBy = isInContext ? Scope.LIBRARY : Callers.retainingScope();
        if (retainedBy != null && UsageLog.isNew(Tap.PROPERTY_READ, name)) {
            UsageLog.add(UsageEvent.property(name, retainedBy));
            if (!isInContext && retainedBy.equals(Scope.LIBRARY)) {
                RETAINED.add(name);
            }
        }
    }

    /** Setting or removing a property returns its old value, and so reads it. */
    static void updatesProperty(String name) {
        StackTraceElement[] stack = new Throwable().getStackTrace();
        int caller = skip(stack, 0, PASS_THROUGH);
        if (caller < stack.length && !stack[caller].getClassName().startsWith(SUREFIRE)) {
            readsProperty(name);
        }
    }

    static void lists(boolean variables, boolean properties) {
        StackTraceElement[] stack = new Throwable().getStackTrace();
        int caller = skip(stack, 0, PASS_THROUGH);
        if (methodAt(stack, caller).startsWith(CLOUD_DETECTION) && stack[caller].getMethodName().equals("isAutoDetected")) {
            UsageLog.addOnce(UsageEvent.variableNames("_SERVICE_HOST"));
            return;
        }
        // With no caller outside the JDK, a tool has attached to the JVM and asked for the properties.
        boolean isForTool = caller == stack.length || stack[caller].getClassName().startsWith(SUREFIRE);
        String retainedBy = (properties && isForTool) || isForBinding(stack, caller) ? null : Callers.retainingScope(stack);
        if (retainedBy != null && variables) {
            UsageLog.addOnce(UsageEvent.environment(retainedBy));
            if (retainedBy.equals(Scope.LIBRARY) && caller < stack.length) {
                LISTERS.add(methodAt(stack, caller));
            }
        }
        if (retainedBy != null && properties) {
            UsageLog.addOnce(UsageEvent.allProperties(retainedBy));
        }
    }

    /** Spring Boot looks for the property {@code name}, or for those below it. */
    static void binds(String name) {
        // Two elements tell spring.datasource from spring.mail, and keep the number of inputs small.
        int end = name.indexOf('.', name.indexOf('.') + 1);
        UsageLog.addOnce(UsageEvent.boundProperties(end < 0 ? name : name.substring(0, end)));
    }

    /** Whether Spring Boot makes a listing only in order to look for a name that {@link #binds} has recorded. */
    private static boolean isForBinding(StackTraceElement[] stack, int caller) {
        int frame = caller;
        while (frame < stack.length && stack[frame].getClassName().startsWith(BOOT_SOURCES)) {
            String method = stack[frame].getMethodName();
            if (method.equals("getConfigurationProperty") || method.equals("containsDescendantOf")) {
                return true;
            }
            frame = skip(stack, frame + 1, PASS_THROUGH);
        }
        return frame > caller && frame < stack.length && stack[frame].getClassName().startsWith(BOOT_BINDER);
    }

    private static String methodAt(StackTraceElement[] stack, int frame) {
        return frame < stack.length ? stack[frame].getClassName() + "." + stack[frame].getMethodName() : "";
    }

    /** The index of the first frame from {@code start} on that is in none of these packages. */
    private static int skip(StackTraceElement[] stack, int start, String[] packages) {
        int frame = start;
        while (frame < stack.length && Callers.startsWithAny(stack[frame].getClassName(), packages)) {
            frame++;
        }
        return frame;
    }
}
