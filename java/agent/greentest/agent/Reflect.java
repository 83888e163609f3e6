package greentest.agent;

import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;

/** Calls getters on objects whose classes the boot class path cannot see. */
final class Reflect {
    private static final ClassValue<Map<String, Optional<Method>>> GETTERS =
            new ClassValue<Map<String, Optional<Method>>>() {
                @Override
                protected Map<String, Optional<Method>> computeValue(Class<?> type) {
                    return new ConcurrentHashMap<>();
                }
            };

    private Reflect() {}

    static boolean has(Object target, String name) {
        return getter(target.getClass(), name) != null;
    }

    static Object call(Object target, String name) throws ReflectiveOperationException {
        Method getter = getter(target.getClass(), name);
        if (getter == null) {
            throw new NoSuchMethodException(name);
        }
        return getter.invoke(target);
    }

    /** Like {@link #call}, with "" for null. */
    static String text(Object target, String name) throws ReflectiveOperationException {
        Object value = call(target, name);
        return value == null ? "" : value.toString();
    }

    /** This JVM's process id, or "" on Java 8. */
    static String processId() {
        try {
            return text(Class.forName("java.lang.ProcessHandle").getMethod("current").invoke(null), "pid");
        } catch (ReflectiveOperationException | SecurityException e) {
            return "";
        }
    }

    private static Method getter(Class<?> type, String name) {
        Map<String, Optional<Method>> known = GETTERS.get(type);
        if (!known.containsKey(name)) {
            known.put(name, Optional.ofNullable(mostGeneral(type, name)));
        }
        return known.get(name).orElse(null);
    }

    /**
     * Finds the method {@code name} in the most general public supertype that has it, or returns null. On the
     * module path only the public interface is exported, not the class that implements it.
     */
    private static Method mostGeneral(Class<?> type, String name) {
        if (type == null) {
            return null;
        }
        Method found = mostGeneral(type.getSuperclass(), name);
        for (Class<?> implemented : type.getInterfaces()) {
            found = found != null ? found : mostGeneral(implemented, name);
        }
        if (found != null || !Modifier.isPublic(type.getModifiers())) {
            return found;
        }
        try {
            return type.getMethod(name);
        } catch (NoSuchMethodException e) {
            return null;
        }
    }
}
