package greentest.agent;

import greentest.protocol.UsageEvent;
import greentest.usage.Coverage;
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
 * <p>To record a usage log, the agent is given to the JVM twice. The first copy precedes all other agents and taps
 * the JDK, so that it sees what they read as they start. The second copy follows them and weaves classes, so that
 * JaCoCo gets the classes as they were compiled.
 */
public final class Agent {
    private static Class<?> weaver;

    private Agent() {}

    /**
     * The argument is {@code taps,folder of the jars} or
     * {@code execution number,folder of the jars,channel folder}, with commas in the paths escaped. If a usage log
     * is to be recorded, the second form has a fourth part: the folder for woven classes. A fifth part names a
     * file with the packages whose coverage is to be recorded too. With
     * {@code jars,file}, the agent only lists the class path's jars for a class data archive.
     */
    public static void premain(String argument, Instrumentation instrumentation)
            throws IOException, ReflectiveOperationException {
        // Do nothing unless Surefire started this JVM. A test may start another JVM with the test JVM's arguments,
        // which include this agent.
        if (!System.getProperty("sun.java.command", "").contains("surefire")) {
            return;
        }
        String[] parts = argument.split(",");
        if (parts[0].equals("jars")) {
            ArchiveLauncher.saveJars(new File(unescape(parts[1])));
            return;
        }
        Heap.install(instrumentation);
        File jars = new File(unescape(parts[1]));
        ThreadState thread = ThreadState.current();
        thread.isInAgent = true;
        try {
            if (weaver == null) {
                // Load ASM in a separate class loader, so that our copy cannot conflict with the project's.
                URL[] path = {new File(jars, "weaver.jar").toURI().toURL()};
                weaver = new URLClassLoader(path, null).loadClass("greentest.weaver.Weaver");
            }
            if (parts[0].equals("taps")) {
                installTaps(jars, instrumentation);
            } else {
                File cache = parts.length > 3 ? new File(unescape(parts[3])) : null;
                if (parts.length > 4) {
                    Coverage.install(new File(unescape(parts[4])));
                }
                Hooks.install(new File(unescape(parts[2])), parts[0], cache != null);
                weaver.getMethod("install", Instrumentation.class, File.class).invoke(null, instrumentation, cache);
            }
        } finally {
            thread.isInAgent = false;
        }
    }

    private static void installTaps(File jars, Instrumentation instrumentation)
            throws IOException, ReflectiveOperationException {
        Libraries.install(new File(jars, "stateless-packages.txt"));
        long now = System.currentTimeMillis();
        UsageLog.add(UsageEvent.jvmStarted(System.getProperty("java.home"), System.getProperty("java.io.tmpdir"), now));
        weaver.getMethod("installTaps", Instrumentation.class).invoke(null, instrumentation);
    }

    private static String unescape(String path) {
        return path.replace("%2C", ",").replace("%25", "%");
    }
}
