package greentest.agent;

import java.nio.ByteBuffer;
import java.nio.charset.Charset;

/** The end of what the running test has printed, to be shown if it fails. */
final class OutputTail {
    private static final int LIMIT = 16 * 1024;
    /** How much is kept of each end of a stack trace. */
    private static final int TRACE_LIMIT = 64 * 1024;

    private final StringBuilder text = new StringBuilder();

    /**
     * Adds printed output. Depending on Surefire's version, {@code written} is bytes, a string or an
     * {@code OutputReportEntry}.
     */
    void add(Object written) throws ReflectiveOperationException {
        if (written instanceof ByteBuffer) {
            append(Charset.defaultCharset().decode((ByteBuffer) written));
        } else if (written instanceof String) {
            append((String) written);
        } else {
            append(Reflect.text(written, "getLog"));
            if (Boolean.TRUE.equals(Reflect.call(written, "isNewLine"))) {
                append("\n");
            }
        }
    }

    private synchronized void append(CharSequence more) {
        text.append(more, Math.max(0, more.length() - 2 * LIMIT), more.length());
        if (text.length() > 3 * LIMIT) {
            text.delete(0, text.length() - 2 * LIMIT);
        }
    }

    synchronized String take() {
        String taken = lastLines(text.toString(), LIMIT);
        text.setLength(0);
        return taken;
    }

    /** Leaves out the middle lines of a very long stack trace. The root cause is at the end, so it stays. */
    static String shorten(String trace) {
        if (trace.length() <= 2 * TRACE_LIMIT) {
            return trace;
        }
        int lineEnd = trace.lastIndexOf('\n', TRACE_LIMIT);
        return trace.substring(0, lineEnd < 0 ? TRACE_LIMIT : lineEnd) + "\n\t...\n" + lastLines(trace, TRACE_LIMIT);
    }

    /** The last lines that fit in {@code limit} characters. A line is cut only if it does not fit by itself. */
    private static String lastLines(String all, int limit) {
        int start = all.length() - limit;
        if (start <= 0) {
            return all;
        }
        int lineStart = all.indexOf('\n', start - 1) + 1;
        return all.substring(lineStart > 0 && lineStart < all.length() ? lineStart : start);
    }
}
