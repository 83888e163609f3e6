package greentest.extension;

import java.io.File;
import org.apache.maven.plugin.MojoExecution;

/**
 * Puts marks in the system-call trace of this JVM, so that greentest knows which step of the build used which
 * file. A mark is made by checking whether a made-up file exists, so it has no effect when the JVM is not traced.
 */
final class Marks {
    static final String DOWNLOAD = "download";
    static final String REPLAY = "replay";

    private Marks() {}

    static String nameOf(MojoExecution execution) {
        return Integer.toString(System.identityHashCode(execution));
    }

    static void open(String name) {
        put("open/" + name);
    }

    static void close(String name) {
        put("close/" + name);
    }

    /** Marks the end of the build. A trace without this mark is incomplete. */
    static void end() {
        put("end");
    }

    private static void put(String mark) {
        new File("/greentest-marks/" + mark).exists();
    }
}
