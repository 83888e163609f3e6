package greentest.lab;

import java.lang.reflect.Array;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;

/** Values near a recorded one, which the tests may not have tried. */
final class Nudges {
    static final int KINDS = 4;

    private Nudges() {}

    /** Null if there is none. */
    static Object of(Object value, int kind) {
        if (value instanceof Integer) {
            return (int) number((Integer) value, kind);
        }
        if (value instanceof Long) {
            return number((Long) value, kind);
        }
        if (value instanceof Double) {
            return new double[] {0, (Double) value + 0.5, (Double) value / 2, -(Double) value}[kind];
        }
        if (value instanceof Boolean) {
            return kind == 0 ? !(Boolean) value : null;
        }
        // The method may delete what a path names, and a shorter path names more.
        if (value instanceof String && !((String) value).contains("/")) {
            char[] letters = (char[]) array(((String) value).toCharArray(), kind);
            return new String(letters);
        }
        if (value instanceof List) {
            return new ArrayList<>(list((List<?>) value, kind));
        }
        return value != null && value.getClass().isArray() ? array(value, kind) : null;
    }

    private static long number(long number, int kind) {
        return new long[] {0, number + 1, number - 1, -number}[kind];
    }

    private static Object array(Object array, int kind) {
        Object[] boxed = new Object[Array.getLength(array)];
        Arrays.setAll(boxed, i -> Array.get(array, i));
        List<?> items = list(Arrays.asList(boxed), kind);
        Object nudged = Array.newInstance(array.getClass().getComponentType(), items.size());
        for (int i = 0; i < items.size(); i++) {
            Array.set(nudged, i, items.get(i));
        }
        return nudged;
    }

    /** Empty, less its first, reversed, or twice over. */
    private static List<?> list(List<?> list, int kind) {
        List<Object> items = new ArrayList<>(list);
        if (kind == 2) {
            Collections.reverse(items);
        } else if (kind == 3) {
            items.addAll(list);
        } else {
            items.subList(0, Math.min(items.size(), kind == 0 ? items.size() : 1)).clear();
        }
        return items;
    }
}
