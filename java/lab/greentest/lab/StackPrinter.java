package greentest.lab;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.PrintWriter;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordedFrame;
import jdk.jfr.consumer.RecordedMethod;
import jdk.jfr.consumer.RecordingFile;

/** Prints the stack samples and sleeps in the Flight Recorder files that its arguments name, one on each line. */
public final class StackPrinter {
    private static final List<String> EVENTS = List.of("jdk.ExecutionSample", "jdk.ThreadSleep");

    private StackPrinter() {}

    public static void main(String[] files) throws IOException {
        try (PrintWriter out = new PrintWriter(System.out, false, UTF_8)) {
            for (String file : files) {
                try (RecordingFile recording = new RecordingFile(Path.of(file))) {
                    while (recording.hasMoreEvents()) {
                        print(recording.readEvent(), out);
                    }
                }
            }
        }
    }

    private static void print(RecordedEvent event, PrintWriter out) {
        if (!EVENTS.contains(event.getEventType().getName()) || event.getStackTrace() == null) {
            return;
        }
        List<String> frames = new ArrayList<>();
        for (RecordedFrame frame : event.getStackTrace().getFrames()) {
            RecordedMethod method = frame.getMethod();
            String type = method == null || method.getType() == null ? "java." : method.getType().getName();
            if (!type.startsWith("java.") && !type.startsWith("jdk.") && !type.startsWith("org.junit.platform.")) {
                frames.add(type.replace('.', '/') + "." + method.getName() + method.getDescriptor());
            }
        }
        out.print(Protocol.stackSample(event.getStartTime().toEpochMilli(), event.getDuration().toMillis(), frames));
    }
}
