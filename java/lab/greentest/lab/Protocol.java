package greentest.lab;

import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Base64;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;

/**
 * Every message between greentest and the lab's JVMs. The other side is {@code src/jvm/lab/protocol/}, which
 * documents each message and its fields, and has a test that the two sides agree.
 *
 * <p>A message is one line of JSON. Bytes travel as Base64.
 */
final class Protocol {
    private static final String REPLY_PREFIX = "greentest\t";

    private Protocol() {}

    /** A message from greentest, which waits for one {@link Reply}. */
    interface Request {}

    static Request decode(String line) {
        Fields fields = new Fields((Map<?, ?>) Json.parse(line));
        switch (fields.string("type")) {
            case "StartCompiler":
                return new StartCompiler(fields);
            case "Compile":
                return new Compile(fields);
            case "OutlineMethod":
                return new OutlineMethod(fields);
            case "StartRunner":
                return new StartRunner(fields);
            case "LoadVariant":
                return new LoadVariant(fields);
            case "RunTestClass":
                return new RunTestClass(fields);
            case "GetCoverage":
                return new GetCoverage();
            case "CompareCalls":
                return new CompareCalls(fields);
            default:
                throw new IllegalArgumentException("unknown request " + fields.string("type"));
        }
    }

    static final class StartCompiler implements Request {
        final String file;
        final String encoding;
        final List<String> classPath;

        private StartCompiler(Fields fields) {
            file = fields.string("file");
            encoding = fields.string("encoding");
            classPath = fields.strings("classPath");
        }
    }

    static final class Compile implements Request {
        final byte[] source;

        private Compile(Fields fields) {
            source = fields.bytes("source");
        }
    }

    static final class OutlineMethod implements Request {
        final byte[] source;
        final String method;

        private OutlineMethod(Fields fields) {
            source = fields.bytes("source");
            method = fields.string("method");
        }
    }

    static final class StartRunner implements Request {
        final List<String> reloadedPath;
        final List<String> sharedPath;

        private StartRunner(Fields fields) {
            reloadedPath = fields.strings("reloadedPath");
            sharedPath = fields.strings("sharedPath");
        }
    }

    static final class LoadVariant implements Request {
        final Map<String, byte[]> classes;

        private LoadVariant(Fields fields) {
            classes = fields.classes("classes");
        }
    }

    static final class RunTestClass implements Request {
        final String name;

        private RunTestClass(Fields fields) {
            name = fields.string("name");
        }
    }

    static final class GetCoverage implements Request {}

    static final class CompareCalls implements Request {
        final String method;
        final Map<String, byte[]> original;
        final Map<String, byte[]> variant;
        final List<byte[]> calls = new ArrayList<>();

        private CompareCalls(Fields fields) {
            method = fields.string("method");
            original = fields.classes("original");
            variant = fields.classes("variant");
            fields.strings("calls").forEach(call -> calls.add(Base64.getDecoder().decode(call)));
        }
    }

    /** The answer to a {@link Request}. Each static method makes one kind. */
    static final class Reply {
        private final Map<String, Object> fields;

        private Reply(String type, Map<String, ?> fields) {
            this.fields = new TreeMap<>(fields);
            this.fields.put("type", type);
        }

        static Reply done() {
            return new Reply("Done", Map.of());
        }

        static Reply error(String message) {
            return new Reply("Error", Map.of("message", message));
        }

        static Reply compiled(Map<String, byte[]> classes) {
            Map<String, String> encoded = new TreeMap<>();
            classes.forEach((name, bytes) -> encoded.put(name, Base64.getEncoder().encodeToString(bytes)));
            return new Reply("Compiled", Map.of("classes", encoded));
        }

        static Reply outline(int bodyStart, String receiverAndParameters, List<Statement> statements, List<Rewrite> rewrites) {
            return new Reply("Outline", Map.of(
                    "bodyStart", bodyStart,
                    "receiverAndParameters", receiverAndParameters,
                    "statements", statements.stream().map(it -> it.fields).collect(Collectors.toList()),
                    "rewrites", rewrites.stream().map(it -> it.fields).collect(Collectors.toList())));
        }

        static Reply methodNotFound() {
            return new Reply("MethodNotFound", Map.of());
        }

        static Reply testResult(boolean passed, boolean hasStrayThread) {
            return new Reply("TestResult", Map.of("passed", passed, "hasStrayThread", hasStrayThread));
        }

        static Reply coverage(List<Integer> executedStatements, Collection<byte[]> calls) {
            List<String> encoded = new ArrayList<>();
            calls.forEach(call -> encoded.add(Base64.getEncoder().encodeToString(call)));
            return new Reply("Coverage", Map.of("executedStatements", executedStatements, "calls", encoded));
        }

        static Reply compared(boolean differs, int matchingCalls, boolean hasStrayThread) {
            return new Reply(
                    "Compared",
                    Map.of("differs", differs, "matchingCalls", matchingCalls, "hasStrayThread", hasStrayThread));
        }

        /** Starts with a line break, since a test's child process may have left half a line on the stream. */
        String encode() {
            return "\n" + REPLY_PREFIX + Json.format(fields) + "\n";
        }
    }

    /** A statement in {@link Reply#outline}. */
    static final class Statement {
        private final Map<String, Object> fields;

        Statement(int start, int end, boolean isRemovable, List<Integer> fitsBefore, List<Integer> fitsInPlaceOf) {
            fields = Map.of(
                    "start", start, "end", end, "isRemovable", isRemovable, "fitsBefore", fitsBefore, "fitsInPlaceOf", fitsInPlaceOf);
        }
    }

    /** A rewrite in {@link Reply#outline}. */
    static final class Rewrite {
        private final List<Object> splices = new ArrayList<>();
        private final Map<String, Object> fields;

        Rewrite(String description, int statement) {
            fields = Map.of("description", description, "statement", statement, "splices", splices);
        }

        Rewrite addSplice(int start, int end, byte[] text, boolean isShared) {
            splices.add(Map.of("start", start, "end", end, "text", Base64.getEncoder().encodeToString(text), "isShared", isShared));
            return this;
        }
    }

    /** One line of the output of {@code StackPrinter}. */
    static String stackSample(long unixMillis, long sleptMillis, List<String> frames) {
        return Json.format(Map.of("unixMillis", unixMillis, "sleptMillis", sleptMillis, "frames", frames)) + "\n";
    }

    /** One line of {@link SamplingOptions#contextListFile}. */
    static String springContext(String testClass, int base, Map<String, Integer> settings) {
        return Json.format(Map.of("testClass", testClass, "base", base, "settings", settings)) + "\n";
    }

    /**
     * The argument of {@code SamplingAgent}. It is not JSON, because it passes through Surefire's argLine, which
     * would strip JSON's quotes.
     */
    static final class SamplingOptions {
        final Duration period;
        private final String folder;

        /** Parses {@code periodMillis=5,folder=/tmp/x}. The folder comes last, so it may contain commas. */
        SamplingOptions(String argument) {
            String[] parts = argument.split(",folder=", 2);
            period = Duration.ofMillis(Long.parseLong(parts[0].substring("periodMillis=".length())));
            folder = parts[1];
        }

        Path recordingFile(long process) {
            return Path.of(folder, process + ".jfr");
        }

        Path jarListFile(long process) {
            return Path.of(folder, process + ".jars");
        }

        Path contextListFile(long process) {
            return Path.of(folder, process + ".contexts");
        }
    }

    /** The fields of a request, by name. */
    private static final class Fields {
        private final Map<?, ?> object;

        Fields(Map<?, ?> object) {
            this.object = object;
        }

        String string(String name) {
            return (String) get(name);
        }

        byte[] bytes(String name) {
            return Base64.getDecoder().decode(string(name));
        }

        List<String> strings(String name) {
            List<String> strings = new ArrayList<>();
            ((List<?>) get(name)).forEach(item -> strings.add((String) item));
            return strings;
        }

        /** Class files by binary name. */
        Map<String, byte[]> classes(String name) {
            Map<String, byte[]> classes = new TreeMap<>();
            ((Map<?, ?>) get(name))
                    .forEach((key, value) -> classes.put((String) key, Base64.getDecoder().decode((String) value)));
            return classes;
        }

        private Object get(String name) {
            if (!object.containsKey(name)) {
                throw new IllegalArgumentException("the request has no field " + name);
            }
            return object.get(name);
        }
    }
}
