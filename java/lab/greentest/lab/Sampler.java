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

/** An agent that has Flight Recorder sample a test JVM. The JVM's own option would print on Surefire's channel. */
public final class Sampler {
    private Sampler() {}

    /** The argument is {@code milliseconds between samples,folder}. */
    public static void premain(String argument, Instrumentation instrumentation) throws IOException {
        if (!System.getProperty("sun.java.command", "").contains("surefire")) {
            return;
        }
        String[] parts = argument.split(",", 2);
        String name = Long.toString(ProcessHandle.current().pid());
        Recording recording = new Recording();
        recording.enable("jdk.ExecutionSample").withPeriod(Duration.ofMillis(Long.parseLong(parts[0])));
        recording.setDestination(Path.of(parts[1], name + ".jfr"));
        recording.setDumpOnExit(true);
        recording.start();
        Runtime.getRuntime().addShutdownHook(new Thread(() -> listJars(instrumentation, Path.of(parts[1], name + ".jars"))));
    }

    /** Surefire adds JUnit's launcher and engines by itself, so no class path of Maven's has them. */
    private static void listJars(Instrumentation instrumentation, Path list) {
        Set<String> jars = new TreeSet<>();
        for (Class<?> type : instrumentation.getAllLoadedClasses()) {
            CodeSource source = type.getName().startsWith("org.junit.") ? type.getProtectionDomain().getCodeSource() : null;
            if (source != null && source.getLocation() != null && source.getLocation().getProtocol().equals("file")) {
                jars.add(Path.of(URI.create(source.getLocation().toString())).toString());
            }
        }
        try {
            Files.write(list, jars);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
