package greentest.usage;

import java.io.FileDescriptor;
import java.lang.instrument.Instrumentation;
import java.lang.ref.Reference;
import java.lang.reflect.Array;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.nio.Buffer;
import java.nio.ByteBuffer;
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
import java.util.concurrent.atomic.AtomicLong;

/**
 * Fingerprints all that can be reached from an object, to tell whether a test has left state there. It reads fields,
 * and calls none of the project's code. What it cannot inspect counts as changed.
 */
public final class Heap {
    /** The result for state that cannot be fingerprinted. Such state always counts as changed. */
    static final long UNKNOWN = Long.MIN_VALUE;

    private static final int MAX_OBJECTS = 300_000;

    /**
     * Prefixes of the classes whose fields are not read. They are: values that only cache what they can work out
     * again; locks; random number generators; loggers; and the internals of the JVM and of those frameworks whose
     * state is tracked in other ways.
     */
    private static final String[] HARMLESS = {
        "java.lang.Class ", "java.lang.ClassLoader ", "java.lang.Enum", "java.lang.Module", "java.lang.Package", "java.lang.Throwable", "java.lang.invoke.",
        "java.lang.reflect.", "java.lang.ref.ReferenceQueue", "java.security.SecureClassLoader", "java.net.URLClassLoader",
        "jdk.internal.loader.", "jdk.internal.reflect.", "sun.reflect.", "sun.misc.", "jdk.internal.misc.Unsafe",
        "java.security.ProtectionDomain", "java.security.AccessControlContext", "java.security.SecureRandom",
        "java.beans.", "com.sun.beans.", "java.math.", "java.time.", "java.io.File ", "java.net.URI ", "java.net.URL ",
        "java.net.Inet", "sun.nio.fs.", "java.nio.charset.Charset ", "sun.nio.cs.", "java.util.regex.Pattern",
        "java.util.Locale", "java.util.Currency", "sun.util.", "java.util.ResourceBundle", "java.util.PropertyResourceBundle",
        "java.util.concurrent.locks.", "java.util.concurrent.ThreadLocalRandom", "java.util.logging.", "org.slf4j.",
        "ch.qos.logback.", "org.apache.log", "org.apache.commons.logging.", "org.jboss.logging.", "org.mockito.",
        "org.junit.", "org.apache.maven.surefire.", "org.springframework.",
    };

    /** Classes that match {@code HARMLESS} but hold data, so their fields are read after all. */
    private static final String[] CONTAINERS = {
        "java.lang.reflect.Proxy", "org.springframework.cache.", "org.springframework.util.", "org.springframework.mock.",
    };

    /**
     * Fields that change although the data does not: views that the JDK's collections create on first use, and the
     * garbage collector's own fields in a {@code Reference}.
     */
    private static final List<String> IGNORED_FIELDS = Arrays.asList(
            "entrySet", "keySet", "values", "navigableKeySet", "descendingMap", "timestamp", "discovered");

    private static final ClassValue<Field[]> FIELDS = new ClassValue<Field[]>() {
        @Override
        protected Field[] computeValue(Class<?> type) {
            List<Field> fields = new ArrayList<>();
            for (Class<?> owner = type; owner != null && isLookedInto(owner.getName()); owner = owner.getSuperclass()) {
                boolean hasViews = owner.getName().startsWith("java.util.") || owner.getName().startsWith("java.lang.ref.");
                for (Field field : owner.getDeclaredFields()) {
                    if (!Modifier.isStatic(field.getModifiers()) && !(hasViews && IGNORED_FIELDS.contains(field.getName()))) {
                        fields.add(unlock(field));
                    }
                }
            }
            return fields.toArray(new Field[0]);
        }
    };

    private static final Set<String> OPENED = ConcurrentHashMap.newKeySet();
    private static final AtomicLong OBJECTS_SEEN = new AtomicLong();
    private static Instrumentation instrumentation;

    private final Set<Object> seen = Collections.newSetFromMap(new IdentityHashMap<>());
    private final Deque<Object> waiting = new ArrayDeque<>();
    private long hash;

    private Heap() {}

    /** Keeps the instrumentation, which is needed to open modules to reflection. */
    public static void install(Instrumentation given) {
        instrumentation = given;
    }

    /** The total number of objects that have been visited for fingerprints so far. */
    static long objectsSeen() {
        return OBJECTS_SEEN.get();
    }

    static long fingerprint(Object[] roots) {
        return fingerprint(roots, new Field[0]);
    }

    /** The fingerprint of what a static field holds. It is 0 while the field still has its default value. */
    static long ofStaticField(Field field) {
        return fingerprint(new Object[0], new Field[] {field});
    }

    /** One fingerprint for all static fields of a class that has been initialised. */
    static long ofStaticFields(Class<?> type) {
        try {
            List<Field> fields = new ArrayList<>();
            for (Field field : type.getDeclaredFields()) {
                if (canHoldState(field)) {
                    fields.add(field);
                }
            }
            return fingerprint(new Object[0], fields.toArray(new Field[0]));
        } catch (RuntimeException | LinkageError e) {
            return UNKNOWN;
        }
    }

    /** Whether a field is static, and neither a constant nor one that JaCoCo has added. */
    static boolean canHoldState(Field field) {
        boolean isConstant = Modifier.isFinal(field.getModifiers())
                && (field.getType().isPrimitive() || field.getType() == String.class);
        return Modifier.isStatic(field.getModifiers()) && !isConstant && !field.getName().startsWith("$jacoco");
    }

    private static long fingerprint(Object[] roots, Field[] staticFields) {
        Heap heap = new Heap();
        try {
            for (Object root : roots) {
                heap.add(root);
            }
            for (Field field : staticFields) {
                heap.add(unlock(field), null);
            }
            while (!heap.waiting.isEmpty()) {
                if (heap.seen.size() > MAX_OBJECTS || !heap.lookInto(heap.waiting.pop())) {
                    return UNKNOWN;
                }
            }
            return heap.hash;
        } catch (ReflectiveOperationException | RuntimeException | LinkageError e) {
            return UNKNOWN;
        } finally {
            OBJECTS_SEEN.addAndGet(1 + heap.seen.size());
        }
    }

    /**
     * Adds an object's contents to the fingerprint. Returns false if part of the object's state cannot be reached
     * through fields, because it is on a stack, in the kernel, or in the JVM's own tables.
     */
    private boolean lookInto(Object object) throws ReflectiveOperationException {
        if (object == System.in || object == System.out || object == System.err) {
            return true;
        } else if (object instanceof Thread || object instanceof ClassValue || object instanceof FileDescriptor) {
            return false;
        } else if (object instanceof Object[]) {
            for (Object element : (Object[]) object) {
                add(element);
            }
        } else if (object.getClass().isArray()) {
            addArray(object);
        } else if (object instanceof ThreadLocal) {
            addValuesOf((ThreadLocal<?>) object);
        } else if (object instanceof Buffer && ((Buffer) object).isDirect()) {
            return object instanceof ByteBuffer && addMemoryOf((ByteBuffer) object);
        }
        for (Field field : FIELDS.get(object.getClass())) {
            add(field, object);
        }
        return true;
    }

    private void add(Field field, Object owner) throws IllegalAccessException {
        Object value = field.get(owner);
        if (field.getType().isPrimitive()) {
            mix(bits(value));
        } else {
            add(value);
        }
    }

    private void add(Object value) {
        if (value instanceof String) {
            mix(1);
            for (int i = 0; i < ((String) value).length(); i++) {
                mix(((String) value).charAt(i));
            }
        } else if (value instanceof Boolean || value instanceof Character
                || (value instanceof Number && value.getClass().getName().startsWith("java.lang."))) {
            // Mix in the class too, so that a cached 0 or false has a different fingerprint from null.
            mix(value.getClass().hashCode());
            mix(bits(value));
        } else {
            mix(System.identityHashCode(value));
            if (value != null && seen.add(value)) {
                waiting.push(value);
            }
        }
    }

    private void addArray(Object array) {
        if (array instanceof byte[]) {
            for (byte element : (byte[]) array) {
                mix(element);
            }
        } else if (array instanceof int[]) {
            for (int element : (int[]) array) {
                mix(element);
            }
        } else if (array instanceof long[]) {
            for (long element : (long[]) array) {
                mix(element);
            }
        } else if (array instanceof char[]) {
            for (char element : (char[]) array) {
                mix(element);
            }
        } else if (array instanceof boolean[]) {
            for (boolean element : (boolean[]) array) {
                mix(element ? 1 : 0);
            }
        } else {
            // A double holds any short or float exactly.
            for (int i = 0, length = Array.getLength(array); i < length; i++) {
                mix(Double.doubleToRawLongBits(Array.getDouble(array, i)));
            }
        }
    }

    private boolean addMemoryOf(ByteBuffer buffer) {
        ByteBuffer whole = buffer.duplicate();
        ((Buffer) whole).clear();
        mix(buffer.position());
        mix(buffer.limit());
        while (whole.hasRemaining()) {
            mix(whole.get());
        }
        return true;
    }

    /**
     * Adds every thread's value of {@code variable}. Each thread keeps its value in a table whose entries are weak
     * references to the variable.
     */
    private void addValuesOf(ThreadLocal<?> variable) throws ReflectiveOperationException {
        ThreadGroup top = Thread.currentThread().getThreadGroup();
        while (top.getParent() != null) {
            top = top.getParent();
        }
        Thread[] threads = new Thread[2 * top.activeCount() + 16];
        String tables = variable instanceof InheritableThreadLocal ? "inheritableThreadLocals" : "threadLocals";
        for (Thread thread : Arrays.copyOf(threads, top.enumerate(threads))) {
            Object map = unlock(Thread.class.getDeclaredField(tables)).get(thread);
            for (Object entry : map == null ? new Object[0] : (Object[]) read(map, "table")) {
                if (entry != null && ((Reference<?>) entry).get() == variable) {
                    add(read(entry, "value"));
                }
            }
        }
    }

    private static Object read(Object owner, String field) throws ReflectiveOperationException {
        return unlock(owner.getClass().getDeclaredField(field)).get(owner);
    }

    /** The bits of a boxed primitive. They are 0 for the default value of its type. */
    private static long bits(Object value) {
        return value instanceof Boolean ? ((Boolean) value ? 1 : 0)
                : value instanceof Character ? (Character) value
                : value instanceof Double || value instanceof Float ? Double.doubleToRawLongBits(((Number) value).doubleValue())
                : ((Number) value).longValue();
    }

    /** Mixes a value into the fingerprint. The fingerprint stays 0 as long as every value is 0. */
    private void mix(long value) {
        hash = Long.rotateLeft((hash ^ value) * 0x9E3779B97F4A7C15L, 29);
    }

    /**
     * Whether the fields of this class are read for a fingerprint. An entry of {@code HARMLESS} or
     * {@code CONTAINERS} that ends with a space matches only the class with exactly that name.
     */
    static boolean isLookedInto(String className) {
        String name = className + " ";
        return Probes.of(className) != null || Callers.startsWithAny(name, CONTAINERS) || !Callers.startsWithAny(name, HARMLESS);
    }

    /** Makes a field accessible. Its package is opened to the agent alone, so that the tests gain no access. */
    public static Field unlock(Field field) {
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
            Object agentModule = Class.class.getMethod("getModule").invoke(Heap.class);
            Object name = Class.class.getMethod("getPackageName").invoke(owner);
            Set<?> emptySet = Collections.emptySet();
            Map<?, ?> emptyMap = Collections.emptyMap();
            if (Boolean.TRUE.equals(type.getMethod("isNamed").invoke(module))) {
                Instrumentation.class.getMethod("redefineModule", type, Set.class, Map.class, Map.class, Set.class, Map.class)
                        .invoke(instrumentation, module, emptySet, emptyMap,
                                Collections.singletonMap(name, Collections.singleton(agentModule)),
                                emptySet, emptyMap);
            }
        } catch (ReflectiveOperationException e) {
            // Java 8 has no modules, so there is nothing to open.
        }
    }
}
