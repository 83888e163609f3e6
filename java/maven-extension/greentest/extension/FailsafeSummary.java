package greentest.extension;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * The file in which Failsafe leaves its result. A failing test does not stop the build, so that the
 * {@code post-integration-test} phase runs. {@code failsafe:verify} then fails the build if this file says so.
 *
 * <p>greentest may invoke Failsafe several times for one execution, or not at all. The file has to end up with the
 * result of the invocation that decides.
 */
final class FailsafeSummary {
    /** If the plugin context has this key, Failsafe adds to the file instead of replacing it. */
    private static final String IN_PROGRESS = "failsafe-in-progress";
    private static final Pattern TROUBLE =
            Pattern.compile("<(errors|failures)>[1-9]\\d*<|timeout=\"true\"|<failureMessage[^>/]*>[^<]+<");

    private final Path file;
    private final Map<Object, Object> pluginContext;
    private final int classCount;
    /** What earlier executions of this build have left in the file, or null. */
    private final byte[] earlier;
    /** The file after each invocation, or null where an invocation has written none. */
    private final List<byte[]> results = new ArrayList<>();

    FailsafeSummary(Path file, Map<Object, Object> pluginContext, int classCount) throws IOException {
        this.file = file;
        this.pluginContext = pluginContext;
        this.classCount = classCount;
        earlier = pluginContext.containsKey(IN_PROGRESS) ? read() : null;
    }

    /** Called before each invocation. Removes what an earlier invocation or an earlier build has left in the file. */
    void reset() throws IOException {
        write(earlier);
    }

    /** Called after each invocation. Keeps its result, and returns whether it has passed. */
    boolean takeResult() throws IOException {
        byte[] result = read();
        results.add(result);
        return hasPassed(result);
    }

    /** {@code failedInvocation} is null if the execution has passed. */
    void finish(Integer failedInvocation) throws IOException {
        byte[] passed = results.stream().filter(this::hasPassed).findFirst().orElse(earlier);
        byte[] result = failedInvocation == null ? passed : results.get(failedInvocation);
        write(result == null && failedInvocation == null ? allSkipped(classCount) : result);
        pluginContext.put(IN_PROGRESS, IN_PROGRESS);
    }

    private boolean hasPassed(byte[] result) {
        return result != null && trouble(result).equals(trouble(earlier));
    }

    private static List<String> trouble(byte[] summary) {
        List<String> signs = new ArrayList<>();
        for (Matcher sign = TROUBLE.matcher(summary == null ? "" : new String(summary, UTF_8)); sign.find(); ) {
            signs.add(sign.group());
        }
        return signs;
    }

    /** Failsafe counts a skipped test as completed too, which satisfies {@code failIfNoTests}. */
    private static byte[] allSkipped(int count) {
        return ("<failsafe-summary timeout=\"false\"><completed>" + count + "</completed><errors>0</errors>"
                + "<failures>0</failures><skipped>" + count + "</skipped><flakes>0</flakes><failureMessage/>"
                + "</failsafe-summary>\n").getBytes(UTF_8);
    }

    private byte[] read() throws IOException {
        return Files.exists(file) ? Files.readAllBytes(file) : null;
    }

    private void write(byte[] summary) throws IOException {
        if (summary == null) {
            Files.deleteIfExists(file);
        } else {
            Files.createDirectories(file.getParent());
            Files.write(file, summary);
        }
    }
}
