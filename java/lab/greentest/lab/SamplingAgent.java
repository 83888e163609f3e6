package greentest.lab;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.instrument.Instrumentation;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.CodeSource;
import java.time.Duration;
import java.util.Set;
import java.util.TreeSet;
import jdk.jfr.Recording;

/**
 * A Java agent that starts Flight Recorder in a test JVM. The JVM's own option for starting it cannot be used,
 * since that option prints to standard output, which is Surefire's channel to Maven.
 */
public final class SamplingAgent {
    private SamplingAgent() {}

    /** {@code argument} is a {@link Protocol.SamplingOptions}. */
    public static void premain(String argument, Instrumentation instrumentation) throws IOException {
        if (!System.getProperty("sun.java.command", "").contains("surefire")) {
            return;
        }
        Protocol.SamplingOptions options = new Protocol.SamplingOptions(argument);
        long process = ProcessHandle.current().pid();
        Recording recording = new Recording();
        recording.enable("jdk.ExecutionSample").withPeriod(options.period);
        recording.enable("jdk.ThreadSleep").withStackTrace().withThreshold(Duration.ofMillis(1));
        recording.setDestination(options.recordingFile(process));
        recording.setDumpOnExit(true);
        recording.start();
        Runtime.getRuntime().addShutdownHook(new Thread(() -> writeLists(instrumentation, options, process)));
    }

    /**
     * Lists the JUnit jars that were loaded, for {@link Runner}'s class path. Surefire adds JUnit's launcher and
     * engines by itself, so they are on no class path that Maven reports. Also lists Spring's contexts.
     */
    private static void writeLists(Instrumentation instrumentation, Protocol.SamplingOptions options, long process) {
        Set<String> jars = new TreeSet<>();
        String contexts = "";
        for (Class<?> type : instrumentation.getAllLoadedClasses()) {
            if (type.getName().equals(SpringContexts.DELEGATE)) {
                contexts += SpringContexts.describe(type);
            }
            CodeSource source = type.getName().startsWith("org.junit.") ? type.getProtectionDomain().getCodeSource() : null;
            if (source != null && source.getLocation() != null && source.getLocation().getProtocol().equals("file")) {
                jars.add(Path.of(URI.create(source.getLocation().toString())).toString());
            }
        }
        try {
            Files.write(options.jarListFile(process), jars);
            Files.writeString(options.contextListFile(process), contexts);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
