package greentest.extension;

import java.util.List;

/** What greentest wants from one execution of Surefire. */
final class Round {
    /** The JVM options that go before the project's own, and those that go after. Either may be "". */
    final String firstOptions;
    final String lastOptions;
    /** Whether one fork at a time is wanted, whatever the project says. */
    final boolean serial;
    /** Whether every class may be stopped at the gate, which must not count as "no tests". */
    final boolean mayRunNothing;
    /** A pattern for the class files to leave out, or "". */
    final String exclude;
    /** The user's own MAVEN_OPTS, or null if they are as the user set them. */
    final String mavenOptions;

    Round(List<String> message) {
        firstOptions = message.get(1);
        lastOptions = message.get(2);
        serial = Boolean.parseBoolean(message.get(3));
        mayRunNothing = Boolean.parseBoolean(message.get(4));
        exclude = message.get(5);
        mavenOptions = message.size() > 6 ? message.get(6) : null;
    }
}
