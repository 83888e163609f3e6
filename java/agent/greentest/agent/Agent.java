package greentest.agent;

import greentest.protocol.UsageEvent;
import greentest.usage.Heap;
import greentest.usage.Libraries;
import greentest.usage.ThreadState;
import greentest.usage.UsageLog;
import java.io.File;
import java.io.IOException;
import java.lang.instrument.Instrumentation;
import java.net.URL;
import java.net.URLClassLoader;

/**
 * The agent's entry point in a test JVM. The agent prints nothing, because Surefire owns the console, and leaves
 * every decision to greentest.
 *
 * <p>To record a usage log, the agent is given to the JVM twice. It comes first to tap the JDK, so that it sees what
 * other agents read as they start. It comes last to weave classes, so that JaCoCo gets them as they were compiled.
 */
public final class Agent {
    private static Class<?> weaver;

    private Agent() {}

    /**
     * The argument is {@code taps,folder of the jars} or {@code execution number,folder of the jars,channel folder},
     * with commas in the paths escaped. To record, the second form also has a folder for woven classes.
     */
    public static void premain(String argument, Instrumentation instrumentation)
            throws IOException, ReflectiveOperationException {
        // A test that starts a JVM with its own arguments passes this agent on.
        if (!System.getProperty("sun.java.command", "").contains("surefire")) {
            return;
        }
        String[] parts = argument.split(",");
        File jars = new File(unescape(parts[1]));
        ThreadState thread = ThreadState.current();
        thread.isInAgent = true;
        try {
            if (weaver == null) {
                // ASM lives in a loader of its own, so that the project's copy and ours never meet.
                URL[] path = {new File(jars, "weaver.jar").toURI().toURL()};
                weaver = new URLClassLoader(path, null).loadClass("greentest.weaver.Weaver");
            }
            if (parts[0].equals("taps")) {
                installTaps(jars, instrumentation);
            } else {
                File cache = parts.length > 3 ? new File(unescape(parts[3])) : null;
                Hooks.install(new File(unescape(parts[2])), parts[0], cache != null);
                weaver.getMethod("install", Instrumentation.class, File.class).invoke(null, instrumentation, cache);
            }
        } finally {
            thread.isInAgent = false;
        }
    }

    private static void installTaps(File jars, Instrumentation instrumentation)
            throws IOException, ReflectiveOperationException {
        Heap.install(instrumentation);
        Libraries.install(new File(jars, "stateless-packages.txt"));
        long now = System.currentTimeMillis();
        UsageLog.add(UsageEvent.jvmStarted(System.getProperty("java.home"), System.getProperty("java.io.tmpdir"), now));
        weaver.getMethod("installTaps", Instrumentation.class).invoke(null, instrumentation);
    }

    private static String unescape(String path) {
        return path.replace("%2C", ",").replace("%25", "%");
    }
}
