package greentest.extension;

import java.util.List;

/** What greentest wants from one execution of Surefire. */
final class Round {
    /** The JVM options that load the agent and choose the JIT, or "". */
    final String agent;
    /** Whether one fork at a time is wanted, whatever the project says. */
    final boolean serial;
    /** Whether every class may be stopped at the gate, which must not count as "no tests". */
    final boolean mayRunNothing;
    /** A pattern for the class files to leave out, or "". */
    final String exclude;
    /** The user's own MAVEN_OPTS, or null if they are as the user set them. */
    final String mavenOptions;

    Round(List<String> message) {
        agent = message.get(1);
        serial = Boolean.parseBoolean(message.get(2));
        mayRunNothing = Boolean.parseBoolean(message.get(3));
        exclude = message.get(4);
        mavenOptions = message.size() > 5 ? message.get(5) : null;
    }
}
