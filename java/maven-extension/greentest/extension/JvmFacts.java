package greentest.extension;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.util.Arrays;
import java.util.Locale;
import java.util.TimeZone;
import java.util.TreeSet;

/** A program that greentest starts in place of the tests, to find out how the test JVM is set up. */
public final class JvmFacts {
    private static final StringBuilder LINES = new StringBuilder("\n");

    private JvmFacts() {}

    /**
     * Prints a line for each fact. The JVM may print lines of its own, so each fact's line starts with
     * "greentest".
     */
    public static void main(String[] arguments) throws IOException {
        add("home", System.getProperty("java.home"));
        for (String name : new String[] {"java.vm.name", "java.vm.vendor", "java.vm.version", "java.runtime.version"}) {
            add("jdk", System.getProperty(name));
        }
        for (Locale.Category category : Locale.Category.values()) {
            add("locale", Locale.getDefault(category).toLanguageTag());
        }
        add("zone", TimeZone.getDefault().getID() + " " + TimeZone.getDefault().getRawOffset());
        for (String name : new TreeSet<>(System.getProperties().stringPropertyNames())) {
            // Leave out three properties. The first two describe this program and not the JVM. The third depends
            // on the address that the heap happens to get.
            if (!Arrays.asList("java.class.path", "sun.java.command", "java.vm.compressedOopsMode").contains(name)) {
                add("property", name + "=" + System.getProperty(name));
            }
        }
        for (String option : ManagementFactory.getRuntimeMXBean().getInputArguments()) {
            add("option", option);
        }
        add("end", "end");
        System.out.write(LINES.toString().getBytes(UTF_8));
        System.out.flush();
        // Halt rather than exit: an agent's shutdown hook would write a report of this run.
        Runtime.getRuntime().halt(0);
    }

    private static void add(String kind, String text) {
        LINES.append("greentest\t").append(kind).append('\t').append(String.valueOf(text).replace("\n", "\\n")).append('\n');
    }
}
