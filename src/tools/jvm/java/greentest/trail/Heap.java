package greentest.trail;

import java.lang.instrument.Instrumentation;
import java.lang.ref.Reference;
import java.lang.reflect.Array;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Deque;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/**
 * Fingerprints all that an object leads to, to tell whether a test has left something in it. It reads
 * fields and calls none of the project's code.
 */
public final class Heap {
    /** What cannot be fingerprinted, and so always counts as changed. */
    static final long UNKNOWN = Long.MIN_VALUE;

    private static final int MOST_OBJECTS = 300_000;

    /** These change as they are used, without holding anything for a later test. */
    private static final String[] OPAQUE = {
        "java.", "javax.", "jdk.", "sun.", "com.sun.", "org.slf4j.", "ch.qos.logback.", "org.apache.log",
        "org.apache.commons.logging.", "org.jboss.logging.", "org.mockito.", "org.junit.", "org.springframework.",
        "java.util.regex.", "java.util.logging.", "java.util.Locale", "java.util.Random", "java.util.Currency",
        "java.util.ResourceBundle", "java.util.PropertyResourceBundle", "java.util.concurrent.locks.",
    };

    private static final String[] CONTAINERS = {"java.util.", "org.springframework.cache."};

    /** Views that the JDK's collections make on first use. */
    private static final List<String> VIEWS = Arrays.asList(
            "entrySet", "keySet", "values", "navigableKeySet", "descendingMap");

    private static final ClassValue<Field[]> FIELDS = new ClassValue<Field[]>() {
        @Override
        protected Field[] computeValue(Class<?> type) {
            List<Field> fields = new ArrayList<>();
            for (Class<?> owner = type; owner != null && isTransparent(owner.getName()); owner = owner.getSuperclass()) {
                for (Field field : owner.getDeclaredFields()) {
                    boolean isView = owner.getName().startsWith("java.") && VIEWS.contains(field.getName());
                    if (!Modifier.isStatic(field.getModifiers()) && !isView) {
                        fields.add(unlock(field));
                    }
                }
            }
            return fields.toArray(new Field[0]);
        }
    };

    private static final Set<String> OPENED = ConcurrentHashMap.newKeySet();
    private static Instrumentation instrumentation;

    private Heap() {}

    /** Gives us the means to open modules. */
    public static void install(Instrumentation means) {
        instrumentation = means;
    }

    /** 0 for what a field holds before anything is put in it. */
    static long fingerprint(Object[] roots) {
        try {
            return walk(roots);
        } catch (IllegalAccessException | RuntimeException | LinkageError e) {
            return UNKNOWN;
        }
    }

    private static long walk(Object[] roots) throws IllegalAccessException {
        Set<Object> seen = Collections.newSetFromMap(new IdentityHashMap<>());
        Deque<Object> waiting = new ArrayDeque<>();
        long print = 0;
        for (Object root : roots) {
            print = 31 * print + visit(root, seen, waiting);
        }
        while (!waiting.isEmpty()) {
            Object object = waiting.pop();
            // What these two hold is kept elsewhere.
            if (seen.size() > MOST_OBJECTS || object instanceof ThreadLocal || object instanceof ClassValue) {
                return UNKNOWN;
            } else if (object instanceof Object[]) {
                for (Object element : (Object[]) object) {
                    print = 31 * print + visit(element, seen, waiting);
                }
            } else if (object.getClass().isArray()) {
                print = 31 * print + Array.getLength(object) + Arrays.deepHashCode(new Object[] {object});
            } else if (object instanceof StringBuilder || object instanceof StringBuffer) {
                print = 31 * print + object.toString().hashCode();
            } else if (object instanceof Reference && object.getClass().getClassLoader() == null) {
                print = 31 * print + visit(((Reference<?>) object).get(), seen, waiting);
            }
            for (Field field : FIELDS.get(object.getClass())) {
                print = 31 * print + visit(field.get(object), seen, waiting);
            }
        }
        return print;
    }

    private static long visit(Object value, Set<Object> seen, Deque<Object> waiting) {
        if (value == null || Boolean.FALSE.equals(value)) {
            return 0;
        }
        boolean isBoxed = value instanceof Boolean || value instanceof Character
                || (value instanceof Number && value.getClass().getName().startsWith("java.lang."));
        if (value instanceof String || isBoxed) {
            // "" must not pass for null.
            return value instanceof String ? 1L + Integer.toUnsignedLong(value.hashCode()) : value.hashCode();
        }
        if (seen.add(value)) {
            waiting.push(value);
        }
        return System.identityHashCode(value);
    }

    /** The longest prefix decides. */
    private static boolean isTransparent(String name) {
        return Probes.of(name) != null || longestPrefix(name, CONTAINERS) >= longestPrefix(name, OPAQUE);
    }

    private static int longestPrefix(String name, String[] prefixes) {
        int longest = 0;
        for (String prefix : prefixes) {
            longest = name.startsWith(prefix) ? Math.max(longest, prefix.length()) : longest;
        }
        return longest;
    }

    /** Opens the field's package to the agent alone, so that the tests can do no more than before. */
    static Field unlock(Field field) {
        if (OPENED.add(field.getDeclaringClass().getName())) {
            open(field.getDeclaringClass());
        }
        field.setAccessible(true);
        return field;
    }

    private static void open(Class<?> owner) {
        try {
            Object module = Class.class.getMethod("getModule").invoke(owner);
            Class<?> type = module.getClass();
            Object ours = Class.class.getMethod("getModule").invoke(Heap.class);
            Object name = Class.class.getMethod("getPackageName").invoke(owner);
            Set<?> none = Collections.emptySet();
            Map<?, ?> nothing = Collections.emptyMap();
            if (Boolean.TRUE.equals(type.getMethod("isNamed").invoke(module))) {
                Instrumentation.class.getMethod("redefineModule", type, Set.class, Map.class, Map.class, Set.class, Map.class)
                        .invoke(instrumentation, module, none, nothing,
                                Collections.singletonMap(name, Collections.singleton(ours)), none, nothing);
            }
        } catch (ReflectiveOperationException e) {
            // Java 8 has no modules.
        }
    }
}
