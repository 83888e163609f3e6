package greentest.protocol;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.BufferedWriter;
import java.io.Closeable;
import java.io.EOFException;
import java.io.File;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.OutputStreamWriter;
import java.io.RandomAccessFile;
import java.io.Writer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/**
 * A connection to greentest over a pair of FIFOs: one message a line, with tabs between its fields.
 *
 * <p>It uses plain file streams. A socket would initialise {@code java.net} before the tests set its properties,
 * and an NIO channel closes when a test leaves its thread interrupted. File streams have neither problem.
 */
public final class Channel implements Closeable {
    private static final long TIMEOUT_NANOS = TimeUnit.SECONDS.toNanos(20);

    private final Writer up;
    private final BufferedReader down;

    /** Asks the listener in {@code folder} for a connection, and waits for greentest to create its FIFOs. */
    public Channel(File folder) throws IOException {
        long start = System.nanoTime();
        File connectionFolder = new File(folder, Long.toHexString(start));
        while (!connectionFolder.mkdir()) {
            if (!connectionFolder.exists()) {
                throw new IOException("cannot create " + connectionFolder);
            }
            connectionFolder = new File(connectionFolder.getPath() + "0");
        }
        // Opened for reading too, so that opening cannot block if greentest has gone.
        try (RandomAccessFile listener = new RandomAccessFile(new File(folder, "connect"), "rw")) {
            listener.write((connectionFolder.getName() + "\n").getBytes(UTF_8));
        }
        File replies = new File(connectionFolder, "down");
        while (!replies.exists()) {
            if (System.nanoTime() - start > TIMEOUT_NANOS) {
                throw new IOException("greentest does not answer in " + folder);
            }
            LockSupport.parkNanos(500_000);
        }
        up = new BufferedWriter(new OutputStreamWriter(new FileOutputStream(new File(connectionFolder, "up")), UTF_8));
        down = new BufferedReader(new InputStreamReader(new FileInputStream(replies), UTF_8));
    }

    /** Buffers a message. It is delivered at the latest by the next flush, send or ask. */
    public void queue(Message message) throws IOException {
        up.write(encode(message));
    }

    /** Delivers a message now. */
    public void send(Message message) throws IOException {
        queue(message);
        flush();
    }

    /** Delivers what was queued. */
    public void flush() throws IOException {
        up.flush();
    }

    /** Delivers a message and waits for the reply. */
    public Reply ask(Message message) throws IOException {
        send(message);
        String line = down.readLine();
        if (line == null) {
            throw new EOFException("greentest has stopped");
        }
        return Reply.parse(decode(line));
    }

    static String encode(Message message) {
        StringBuilder line = new StringBuilder();
        for (String field : message.fields()) {
            if (line.length() > 0) {
                line.append('\t');
            }
            line.append(field.replace("\\", "\\\\").replace("\t", "\\t").replace("\n", "\\n").replace("\r", "\\r"));
        }
        return line.append('\n').toString();
    }

    static List<String> decode(String line) {
        List<String> reply = new ArrayList<>(Arrays.asList(line.split("\t", -1)));
        for (int i = 0; i < reply.size(); i++) {
            reply.set(i, unescape(reply.get(i)));
        }
        return reply;
    }

    private static String unescape(String field) {
        StringBuilder text = new StringBuilder(field.length());
        for (int i = 0; i < field.length(); i++) {
            char c = field.charAt(i);
            text.append(c == '\\' ? "\\\t\n\r".charAt("\\tnr".indexOf(field.charAt(++i))) : c);
        }
        return text.toString();
    }

    @Override
    public void close() throws IOException {
        up.close();
        down.close();
    }
}
