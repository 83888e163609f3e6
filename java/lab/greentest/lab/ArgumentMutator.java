package greentest.lab;

import java.lang.reflect.Array;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;

/**
 * Makes small changes to a recorded argument, so that {@link DifferentialTest} can try values that the tests may
 * have missed.
 */
final class ArgumentMutator {
    static final int KINDS = 4;

    private ArgumentMutator() {}

    /** Applies mutation {@code kind}, from 0 to {@code KINDS - 1}. Returns null if the value has no such mutation. */
    static Object mutate(Object value, int kind) {
        if (value instanceof Integer) {
            return (int) mutateNumber((Integer) value, kind);
        }
        if (value instanceof Long) {
            return mutateNumber((Long) value, kind);
        }
        if (value instanceof Double) {
            return new double[] {0, (Double) value + 0.5, (Double) value / 2, -(Double) value}[kind];
        }
        if (value instanceof Boolean) {
            return kind == 0 ? !(Boolean) value : null;
        }
        // Paths are left alone: the method may delete what a path names, and a shortened path can name more.
        if (value instanceof String && !((String) value).contains("/")) {
            char[] letters = (char[]) mutateArray(((String) value).toCharArray(), kind);
            return new String(letters);
        }
        if (value instanceof List) {
            return new ArrayList<>(mutateList((List<?>) value, kind));
        }
        return value != null && value.getClass().isArray() ? mutateArray(value, kind) : null;
    }

    private static long mutateNumber(long number, int kind) {
        return new long[] {0, number + 1, number - 1, -number}[kind];
    }

    private static Object mutateArray(Object array, int kind) {
        Object[] boxed = new Object[Array.getLength(array)];
        Arrays.setAll(boxed, i -> Array.get(array, i));
        List<?> items = mutateList(Arrays.asList(boxed), kind);
        Object mutated = Array.newInstance(array.getClass().getComponentType(), items.size());
        for (int i = 0; i < items.size(); i++) {
            Array.set(mutated, i, items.get(i));
        }
        return mutated;
    }

    /** By {@code kind}: the list emptied, without its first item, reversed, or followed by a copy of itself. */
    private static List<?> mutateList(List<?> list, int kind) {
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
