package greentest.usage;

import greentest.protocol.Scope;

/**
 * Works out from the stack which scope may retain what is being read. If the project's own code caches a value,
 * probes and static fields reveal that. A library may cache a value without the agent seeing it, and hand the
 * value to any later test.
 */
final class Callers {
    /** Classes whose reads do not count as inputs of any test. */
    private static final String[] TOOLS = {
        "org.apache.maven.surefire.booter.PpidChecker", "org.apache.maven.surefire.booter.spi.",
        "org.apache.maven.surefire.shared.lang3.",
        "net.bytebuddy.agent.", "sun.tools.attach.", "org.jacoco.",
    };

    /** Classes that read for the running test alone, and cache nothing for the next test. */
    private static final String[] FOR_ONE_TEST = {
        "org.junit.jupiter.params.", "org.junit.jupiter.engine.extension.TempDirectory", "org.junit.rules.",
        "org.junit.jupiter.api.condition.",
    };

    /**
     * Classes that return what they read to their caller and cache none of it. Their frames are skipped, so the
     * caller determines the scope.
     */
    private static final String[] PASS_THROUGH = {
        "greentest.", "java.io.", "java.nio.", "java.net.", "java.lang.", "java.security.AccessController",
        "java.security.SecureClassLoader", "java.util.Collections", "java.util.HashMap", "java.util.AbstractCollection",
        "java.util.AbstractMap", "java.util.Map", "java.util.Scanner", "java.util.ServiceLoader", "java.util.Spliterator",
        "java.util.Iterator", "java.util.concurrent.", "java.util.jar.", "java.util.stream.", "java.util.zip.",
        "jdk.internal.", "jdk.nio.zipfs.", "sun.misc.", "sun.nio.", "sun.net.www.protocol.file.", "sun.reflect.",
        "javax.xml.parsers.", "com.sun.org.apache.xerces.", "kotlin.io.", "scala.io.", "org.apache.commons.io.",
        "com.google.common.io.", "com.fasterxml.jackson.", "org.assertj.", "org.springframework.core.io.",
        "org.springframework.util.",
    };

    private static final String[] SCANNERS = {"org.springframework.core.type.classreading.", "org.eclipse.sisu.space.SpaceScanner"};

    private Callers() {}

    /**
     * The scope that may retain what the current thread is reading. It is {@code Scope.NONE} if there is none, and
     * null if the read is not to be recorded.
     */
    static String retainingScope() {
        return retainingScope(new Throwable().getStackTrace());
    }

    static String retainingScope(StackTraceElement[] stack) {
        if (isTool(stack)) {
            return null;
        }
        for (StackTraceElement frame : stack) {
            // If the weaver is on the stack, make the read count for every later test class. A class that is
            // loaded while the agent weaves another gets no probes, so no later use of it would be seen.
            if (frame.getClassName().startsWith("greentest.weaver.")) {
                return Scope.LIBRARY;
            }
        }
        for (StackTraceElement frame : stack) {
            String name = frame.getClassName();
            if (name.startsWith("java.util.ResourceBundle")) {
                return ThreadState.current().bundle;
            } else if (Probes.of(name) != null || startsWithAny(name, FOR_ONE_TEST)) {
                return Scope.NONE;
            } else if (!startsWithAny(name, PASS_THROUGH) || frame.getMethodName().equals("<clinit>")) {
                return Scope.LIBRARY;
            }
        }
        return Scope.NONE;
    }

    static boolean isTool(StackTraceElement[] stack) {
        for (StackTraceElement frame : stack) {
            // Record ServiceLoader's reads even if a tool called it: a service file on the class path belongs to
            // the project.
            if (Probes.of(frame.getClassName()) != null || frame.getClassName().startsWith("java.util.ServiceLoader")) {
                return false;
            } else if (startsWithAny(frame.getClassName(), TOOLS)) {
                return true;
            }
        }
        return false;
    }

    /** Whether Spring or Sisu is reading a class file for its annotations, and skipping the code. */
    static boolean isScan(StackTraceElement[] stack) {
        for (StackTraceElement frame : stack) {
            if (startsWithAny(frame.getClassName(), SCANNERS)) {
                return true;
            }
        }
        return false;
    }

    static boolean startsWithAny(String name, String[] prefixes) {
        for (String prefix : prefixes) {
            if (name.startsWith(prefix)) {
                return true;
            }
        }
        return false;
    }
}
