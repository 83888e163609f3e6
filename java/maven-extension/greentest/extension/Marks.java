package greentest.extension;

import java.io.File;
import org.apache.maven.plugin.MojoExecution;

/**
 * Puts marks in the system-call trace of this JVM, so that greentest knows which step of the build used which
 * file. A mark is a look for a file that does not exist, and so does nothing where there is no trace.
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

    /** A trace that lacks this is incomplete. */
    static void end() {
        put("end");
    }

    private static void put(String mark) {
        new File("/greentest-marks/" + mark).exists();
    }
}
