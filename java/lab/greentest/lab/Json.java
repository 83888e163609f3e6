package greentest.lab;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * Reads and writes the JSON that {@link Protocol} needs. The lab shares a JVM with the project's tests, so it brings no
 * library that could clash with one of the project's.
 */
final class Json {
    private final String text;
    private int position;

    private Json(String text) {
        this.text = text;
    }

    /** Parses objects, arrays and strings with no white space between them. Requests hold nothing else. */
    static Object parse(String text) {
        return new Json(text).readValue();
    }

    /** Writes maps, iterables, strings, whole numbers and booleans, all on one line. */
    static String format(Object value) {
        StringBuilder out = new StringBuilder();
        write(value, out);
        return out.toString();
    }

    private Object readValue() {
        if (accept('{')) {
            Map<String, Object> object = new LinkedHashMap<>();
            while (!accept('}')) {
                String name = readString();
                expect(':');
                object.put(name, readValue());
                accept(',');
            }
            return object;
        }
        if (accept('[')) {
            List<Object> array = new ArrayList<>();
            while (!accept(']')) {
                array.add(readValue());
                accept(',');
            }
            return array;
        }
        return readString();
    }

    private String readString() {
        expect('"');
        StringBuilder string = new StringBuilder();
        for (char next = text.charAt(position++); next != '"'; next = text.charAt(position++)) {
            string.append(next == '\\' ? readEscape() : next);
        }
        return string.toString();
    }

    private char readEscape() {
        char letter = text.charAt(position++);
        if (letter == 'u') {
            position += 4;
            return (char) Integer.parseInt(text, position - 4, position, 16);
        }
        int control = "bfnrt".indexOf(letter);
        return control < 0 ? letter : "\b\f\n\r\t".charAt(control);
    }

    private boolean accept(char wanted) {
        boolean isNext = text.charAt(position) == wanted;
        if (isNext) {
            position++;
        }
        return isNext;
    }

    private void expect(char wanted) {
        if (!accept(wanted)) {
            throw new IllegalArgumentException("expected " + wanted + " at offset " + position + " of a request");
        }
    }

    private static void write(Object value, StringBuilder out) {
        String separator = "";
        if (value instanceof Map) {
            out.append('{');
            for (Map.Entry<?, ?> entry : ((Map<?, ?>) value).entrySet()) {
                writeString((String) entry.getKey(), out.append(separator));
                write(entry.getValue(), out.append(':'));
                separator = ",";
            }
            out.append('}');
        } else if (value instanceof Iterable) {
            out.append('[');
            for (Object item : (Iterable<?>) value) {
                write(item, out.append(separator));
                separator = ",";
            }
            out.append(']');
        } else if (value instanceof String) {
            writeString((String) value, out);
        } else {
            out.append(value);
        }
    }

    private static void writeString(String string, StringBuilder out) {
        out.append('"');
        for (int i = 0; i < string.length(); i++) {
            char next = string.charAt(i);
            if (next == '"' || next == '\\') {
                out.append('\\').append(next);
            } else if (next < ' ') {
                out.append(String.format("\\u%04x", (int) next));
            } else {
                out.append(next);
            }
        }
        out.append('"');
    }
}
