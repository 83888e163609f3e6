package greentest.lab;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.io.PrintStream;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;

/** Answers greentest's questions on the standard streams: one a line, its fields split by tabs. */
final class Talk {
    interface Handler {
        List<String> answer(String[] question) throws Exception;
    }

    private Talk() {}

    static void serve(Handler handler) throws InterruptedException {
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        PrintStream out = new PrintStream(System.out, true, UTF_8);
        System.setIn(InputStream.nullInputStream());
        System.setOut(new PrintStream(OutputStream.nullOutputStream()));
        System.setErr(System.out);

        BlockingQueue<String> questions = new LinkedBlockingQueue<>();
        // On a thread of its own, so that a variant that hangs cannot outlive greentest.
        new Thread(() -> {
            in.lines().forEach(questions::add);
            Runtime.getRuntime().halt(0);
        }).start();
        while (true) {
            String answer;
            try {
                answer = String.join("\t", handler.answer(questions.take().split("\t", -1)));
            } catch (Exception | Error e) {
                answer = "error\t" + e.toString().replaceAll("\\s+", " ");
            }
            // A test may have left the thread interrupted, and a child process half a line on the stream.
            Thread.interrupted();
            out.print("\ngreentest\t" + answer + "\n");
        }
    }
}
