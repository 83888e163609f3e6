package greentest.lab;

import java.lang.reflect.Array;
import java.lang.reflect.Field;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** An object's content as text, so that objects from two class loaders can be compared. */
final class ObjectDump {
    private static final int MAX_DEPTH = 6;

    private ObjectDump() {}

    static String of(Object value) throws ReflectiveOperationException {
        return of(value, MAX_DEPTH);
    }

    private static String of(Object value, int depth) throws ReflectiveOperationException {
        if (value == null || depth == 0) {
            return "-";
        }
        Class<?> type = value.getClass();
        List<Object> parts = new ArrayList<>();
        if (value instanceof Number || value instanceof Character || value instanceof CharSequence) {
            return value.toString();
        } else if (type.isArray()) {
            for (int i = 0; i < Array.getLength(value); i++) {
                parts.add(Array.get(value, i));
            }
        } else if (value instanceof Collection) {
            parts.addAll((Collection<?>) value);
        } else if (value instanceof Map) {
            parts.add(((Map<?, ?>) value).entrySet());
        } else if (value instanceof Map.Entry) {
            Collections.addAll(parts, ((Map.Entry<?, ?>) value).getKey(), ((Map.Entry<?, ?>) value).getValue());
        } else if (type.getModule().isNamed() || value instanceof Enum) {
            // The JDK's fields are closed to reflection. So use toString instead, with identity hash codes
            // removed.
            return value.toString().replaceAll("@[0-9a-f]+\\b", "@");
        } else {
            addFields(value, parts);
        }
        List<String> texts = new ArrayList<>();
        for (Object part : parts) {
            texts.add(of(part, depth - 1));
        }
        if (value instanceof Set) {
            Collections.sort(texts);
        }
        return texts.toString();
    }

    private static void addFields(Object value, List<Object> parts) throws IllegalAccessException {
        for (Class<?> type = value.getClass(); !type.getModule().isNamed(); type = type.getSuperclass()) {
            for (Field field : type.getDeclaredFields()) {
                if (!Modifier.isStatic(field.getModifiers())) {
                    field.setAccessible(true);
                    parts.add(field.get(value));
                }
            }
        }
    }
}
