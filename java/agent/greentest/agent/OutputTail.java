package greentest.agent;

import java.nio.ByteBuffer;
import java.nio.charset.Charset;

/** The end of what the running test has printed, to be shown if it fails. */
final class OutputTail {
    private static final int LIMIT = 16 * 1024;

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
        text.append(more, Math.max(0, more.length() - LIMIT), more.length());
        if (text.length() > 2 * LIMIT) {
            text.delete(0, text.length() - LIMIT);
        }
    }

    synchronized String take() {
        String taken = text.substring(Math.max(0, text.length() - LIMIT));
        text.setLength(0);
        return taken;
    }

    static String head(String trace) {
        return trace.length() > 4 * LIMIT ? trace.substring(0, 4 * LIMIT) : trace;
    }
}
