package greentest.trail;

import greentest.protocol.Scope;

/**
 * Tells from the stack on whose behalf something was read. We see the project's own code keep what
 * it reads. A library may keep it unseen, and hand it to any later test.
 */
final class Callers {
    /** What these do is no part of any test. */
    private static final String[] TOOLS = {
        "org.apache.maven.surefire.booter.PpidChecker", "org.apache.maven.surefire.booter.spi.",
        "net.bytebuddy.agent.", "sun.tools.attach.", "org.jacoco.",
    };

    /** These read for the running test alone. */
    private static final String[] FOR_ONE_TEST = {
        "org.junit.jupiter.params.", "org.junit.jupiter.engine.extension.TempDirectory", "org.junit.rules.",
        "org.junit.jupiter.api.condition.",
    };

    /** These pass on what they read, and keep none of it. */
    private static final String[] PLUMBING = {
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

    /** The scope that keeps what the current thread is reading; "" for none, and null if the read is no test's. */
    static String keeper() {
        return keeper(new Throwable().getStackTrace());
    }

    static String keeper(StackTraceElement[] stack) {
        if (isTool(stack)) {
            return null;
        }
        for (StackTraceElement frame : stack) {
            // A class that is loaded while we weave another is not offered to us, so no later use of it is seen.
            if (frame.getClassName().startsWith("greentest.weaver.")) {
                return Scope.LIBRARY;
            }
        }
        for (StackTraceElement frame : stack) {
            String name = frame.getClassName();
            if (name.startsWith("java.util.ResourceBundle")) {
                return Reader.current().bundle;
            } else if (Probes.of(name) != null || startsWithAny(name, FOR_ONE_TEST)) {
                return Scope.NONE;
            } else if (!startsWithAny(name, PLUMBING) || frame.getMethodName().equals("<clinit>")) {
                return Scope.LIBRARY;
            }
        }
        return Scope.NONE;
    }

    static boolean isTool(StackTraceElement[] stack) {
        for (StackTraceElement frame : stack) {
            // A service file on the class path is the project's, whoever looks for it.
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
