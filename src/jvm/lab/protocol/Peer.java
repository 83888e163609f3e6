package greentest.lab;

import static java.nio.charset.StandardCharsets.UTF_8;

import greentest.lab.Protocol.Reply;
import java.io.PrintStream;
import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** The Java half of the tests in {@code tests.rs}. It is not part of the lab's jar. */
final class Peer {
    private static final String AWKWARD = "a\"b\\c\td\ne\u0001 \u00e9\ud83c\udf31";

    private Peer() {}

    /**
     * Prints each request and the sampling options as Java has parsed them. Then prints an example of each message
     * that Java sends.
     */
    public static void main(String[] arguments) throws Exception {
        PrintStream out = new PrintStream(System.out, true, UTF_8);
        for (String line : new String(System.in.readAllBytes(), UTF_8).split("\n")) {
            Protocol.Request request = Protocol.decode(line);
            Map<String, Object> fields = new TreeMap<>(Map.of("type", request.getClass().getSimpleName()));
            for (Field field : request.getClass().getDeclaredFields()) {
                fields.put(field.getName(), withBase64(field.get(request)));
            }
            out.println(Json.format(fields));
        }
        Protocol.SamplingOptions options = new Protocol.SamplingOptions(arguments[0]);
        out.println(Json.format(List.of(
                options.period.toMillis(),
                options.recordingFile(7).toString(),
                options.jarListFile(7).toString(),
                options.contextListFile(7).toString())));
        out.print(Protocol.stackSample(1_800_000_000_000L, 9, List.of("a/A.f()V", AWKWARD)));
        out.print(Protocol.springContext("a.ATest", 1, Map.of("profiles", 2)));

        byte[] bytes = {0, -1};
        List.of(
                Reply.done(),
                Reply.error(AWKWARD),
                Reply.compiled(Map.of("a.A$1", bytes)),
                Reply.outline(
                        3,
                        "this, n",
                        List.of(new Protocol.Statement(4, 9, true, List.of(0), List.of(1))),
                        List.of(new Protocol.Rewrite("hoist", 0).addSplice(5, 6, bytes, true))),
                Reply.methodNotFound(),
                Reply.testResult(false, true),
                Reply.coverage(List.of(0, 2), List.of(bytes)),
                Reply.compared(true, 5, false))
                .forEach(reply -> out.print(reply.encode()));
    }

    private static Object withBase64(Object value) {
        if (value instanceof Map) {
            Map<Object, Object> map = new TreeMap<>();
            ((Map<?, ?>) value).forEach((key, item) -> map.put(key, withBase64(item)));
            return map;
        }
        if (value instanceof List) {
            List<Object> list = new ArrayList<>();
            ((List<?>) value).forEach(item -> list.add(withBase64(item)));
            return list;
        }
        return value instanceof byte[] ? Base64.getEncoder().encodeToString((byte[]) value) : value;
    }
}
