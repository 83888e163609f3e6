package greentest.agent;

import greentest.trail.Heap;
import greentest.trail.Trail;
import java.io.File;
import java.io.IOException;
import java.lang.instrument.Instrumentation;
import java.net.URL;
import java.net.URLClassLoader;

/**
 * The test JVM's entry point. It prints nothing, because Surefire owns the console, and decides
 * nothing: greentest does.
 */
public final class Agent {
    private Agent() {}

    /**
     * The argument is {@code module,weaver jar,channel folder}, with commas in the paths escaped; and to
     * record what the tests use, a folder for woven classes.
     */
    public static void premain(String argument, Instrumentation instrumentation)
            throws IOException, ReflectiveOperationException {
        // A test that starts a JVM with its own arguments passes this agent on.
        if (!System.getProperty("sun.java.command", "").contains("surefire")) {
            return;
        }
        String[] parts = argument.split(",");
        File cache = parts.length > 3 ? new File(unescape(parts[3])) : null;
        Hooks.install(new File(unescape(parts[2])), parts[0], cache != null);
        Heap.install(instrumentation);
        String now = Long.toString(System.currentTimeMillis());
        Trail.add("jdk", System.getProperty("java.home"), System.getProperty("java.io.tmpdir"), now);

        // ASM lives in a loader of its own, so that the project's copy and ours never meet.
        URL[] weaver = {new File(unescape(parts[1])).toURI().toURL()};
        Class<?> type = new URLClassLoader(weaver, null).loadClass("greentest.weaver.Weaver");
        type.getMethod("install", Instrumentation.class, File.class).invoke(null, instrumentation, cache);
    }

    private static String unescape(String path) {
        return path.replace("%2C", ",").replace("%25", "%");
    }
}
