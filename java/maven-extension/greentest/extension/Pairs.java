package greentest.extension;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;

/** A message that is a verb and then keys and values in turn. Keys may repeat. */
final class Pairs {
    private final List<String> fields = new ArrayList<>();

    Pairs(String verb) {
        fields.add(verb);
    }

    /** A collection gives a pair for each element, and null gives none. */
    void add(String key, Object value) {
        if (value instanceof Object[]) {
            add(key, Arrays.asList((Object[]) value));
        } else if (value instanceof Collection) {
            ((Collection<?>) value).forEach(each -> add(key, each));
        } else if (value != null) {
            fields.add(key);
            fields.add(value.toString());
        }
    }

    String[] fields() {
        return fields.toArray(new String[0]);
    }
}
