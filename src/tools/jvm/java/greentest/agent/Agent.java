package greentest.agent;

import java.io.File;
import java.io.IOException;
import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.net.URL;
import java.net.URLClassLoader;

/**
 * The test JVM's entry point. It prints nothing, because Surefire owns the console, and decides
 * nothing: greentest does.
 */
public final class Agent {
    private Agent() {}

    /** The argument is {@code module,weaver jar,channel folder}, with commas in the paths escaped. */
    public static void premain(String argument, Instrumentation instrumentation)
            throws IOException, ReflectiveOperationException {
        // A test that starts a JVM with its own arguments passes this agent on.
        if (!System.getProperty("sun.java.command", "").contains("surefire")) {
            return;
        }
        String[] parts = argument.split(",");
        Hooks.install(new File(unescape(parts[2])), parts[0]);

        // ASM lives in a loader of its own, so that the project's copy and ours never meet.
        URL[] weaver = {new File(unescape(parts[1])).toURI().toURL()};
        Class<?> type = new URLClassLoader(weaver, null).loadClass("greentest.weaver.Weaver");
        instrumentation.addTransformer((ClassFileTransformer) type.getConstructor().newInstance());
    }

    private static String unescape(String path) {
        return path.replace("%2C", ",").replace("%25", "%");
    }
}
