package greentest.lab;

import static java.nio.charset.StandardCharsets.UTF_8;

import greentest.lab.Protocol.Reply;
import greentest.lab.Protocol.Request;
import java.io.BufferedReader;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.io.PrintStream;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;

/**
 * Reads greentest's requests from standard input and writes the replies to standard output, until the input ends.
 * The project's code gets an empty standard input, and its output is discarded.
 */
final class RequestLoop {
    interface Handler {
        Reply handle(Request request) throws Exception;
    }

    private RequestLoop() {}

    static void serve(Handler handler) throws InterruptedException {
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        PrintStream out = new PrintStream(System.out, true, UTF_8);
        System.setIn(InputStream.nullInputStream());
        System.setOut(new PrintStream(OutputStream.nullOutputStream()));
        System.setErr(System.out);

        BlockingQueue<String> requests = new LinkedBlockingQueue<>();
        // The input is read on a thread of its own, so the JVM ends with greentest even while a variant hangs.
        new Thread(() -> {
            in.lines().forEach(requests::add);
            Runtime.getRuntime().halt(0);
        }).start();
        while (true) {
            Reply reply;
            try {
                reply = handler.handle(Protocol.decode(requests.take()));
            } catch (Exception | Error e) {
                reply = Reply.error(e.toString().replaceAll("\\s+", " "));
            }
            // Clears the interrupt flag, which a test may have left set.
            Thread.interrupted();
            out.print(reply.encode());
        }
    }
}
