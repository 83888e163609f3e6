package greentest.lab;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.ObjectOutputStream;
import java.io.Serializable;
import java.util.Base64;
import java.util.LinkedHashSet;
import java.util.Set;
import java.util.StringJoiner;

/** What a marked copy of the method calls: it notes which statements run, and keeps some of the calls. */
public final class Marks {
    private static final int MOST_CALLS = 48;
    private static final int LARGEST_CALL = 256 << 10;

    /** A method has at most this many bytes of code, and so fewer statements. */
    private static final boolean[] HITS = new boolean[1 << 16];
    private static final Set<String> CALLS = new LinkedHashSet<>();
    private static long entries;
    private static long next;
    private static boolean isKeeping;

    private Marks() {}

    public static void hit(int statement) {
        HITS[statement] = true;
    }

    /** {@code call} is the receiver and the arguments. Ever fewer are kept, so that late ones have a chance too. */
    public static void enter(Object[] call) {
        if (entries++ >= next) {
            keep(call);
        }
    }

    private static synchronized void keep(Object[] call) {
        next = entries + entries / 3;
        if (isKeeping || CALLS.size() == MOST_CALLS) {
            return;
        }
        // Serialising may call the method again.
        isKeeping = true;
        call[0] = call[0] instanceof Serializable ? call[0] : null;
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (ObjectOutputStream out = new ObjectOutputStream(bytes)) {
            out.writeObject(call);
            out.flush();
            if (bytes.size() <= LARGEST_CALL) {
                CALLS.add(Base64.getEncoder().encodeToString(bytes.toByteArray()));
            }
        } catch (IOException | RuntimeException | StackOverflowError e) {
            // Then old and new are not compared on this call, and the result says on how many they were.
        } finally {
            isKeeping = false;
        }
    }

    static String hits() {
        StringJoiner hits = new StringJoiner(" ");
        for (int i = 0; i < HITS.length; i++) {
            if (HITS[i]) {
                hits.add(Integer.toString(i));
            }
        }
        return hits.toString();
    }

    static synchronized String calls() {
        return String.join(" ", CALLS);
    }
}
