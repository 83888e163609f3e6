package greentest.extension;

import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;

/** Reads, sets and calls an object's private members by reflection. Changes to fields can be undone. */
final class Reflector {
    private interface Undo {
        void run() throws IllegalAccessException;
    }

    /** The instance fields, with those of a subclass before those of its superclass. */
    final List<Field> fields = new ArrayList<>();

    private final Object target;
    private final Deque<Undo> changes = new ArrayDeque<>();

    Reflector(Object target) {
        this.target = target;
        for (Class<?> type = target.getClass(); type != null; type = type.getSuperclass()) {
            for (Field field : type.getDeclaredFields()) {
                if (!Modifier.isStatic(field.getModifiers())) {
                    fields.add(field);
                }
            }
        }
    }

    /** The field, or null if this release of the class has none of that name. */
    Field field(String name) {
        for (Field field : fields) {
            if (field.getName().equals(name)) {
                field.setAccessible(true);
                return field;
            }
        }
        return null;
    }

    Object get(String name) throws IllegalAccessException {
        Field field = field(name);
        return field == null ? null : field.get(target);
    }

    /** Sets the field, if there is one, until {@link #restore}. */
    void set(String name, Object value) throws IllegalAccessException {
        Field field = field(name);
        if (field != null) {
            Object old = field.get(target);
            field.set(target, value);
            changes.push(() -> field.set(target, old));
        }
    }

    void restore() throws IllegalAccessException {
        while (!changes.isEmpty()) {
            changes.pop().run();
        }
    }

    /** Tries the names in order, and calls the first method that exists and takes no parameters. */
    Object call(String... names) throws ReflectiveOperationException {
        for (String name : names) {
            for (Class<?> type = target.getClass(); type != null; type = type.getSuperclass()) {
                for (Method method : type.getDeclaredMethods()) {
                    if (method.getName().equals(name) && method.getParameterCount() == 0) {
                        method.setAccessible(true);
                        return method.invoke(target);
                    }
                }
            }
        }
        throw new NoSuchMethodException(names[0]);
    }
}
