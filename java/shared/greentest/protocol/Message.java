package greentest.protocol;

import greentest.protocol.KeyedMessage.BuildKey;
import greentest.protocol.KeyedMessage.ModuleKey;
import greentest.protocol.KeyedMessage.StepKey;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/**
 * A message to greentest, with a factory method for each kind. The replies that the comments name are the classes
 * in {@link Reply}.
 *
 * <p>This package is the only Java code that knows the verbs and the order of the fields. {@code src/jvm/protocol}
 * is its Rust counterpart, and has a test that the two sides agree, down to the names of the methods and their
 * parameters.
 */
public class Message {
    /** How a test ended. */
    public enum CaseStatus {
        PASSED,
        FAILED,
        SKIPPED,
        TIMED_OUT,
    }

    /** What a class does with a Spring context. */
    public enum ContextEvent {
        USED,
        LOADING,
        LOADED,
    }

    private final String[] fields;

    Message(String... fields) {
        this.fields = fields;
    }

    /** The verb, and then the values. */
    List<String> fields() {
        return Arrays.asList(fields);
    }

    /** The fields of a message that ends with a list. */
    static String[] withList(List<String> last, String... first) {
        List<String> all = new ArrayList<>(Arrays.asList(first));
        all.addAll(last);
        return all.toArray(new String[0]);
    }

    // From the Maven extension.

    /** The names of the projects, sent once before the first step. Replies: {@code Resolve} or {@code Ack}. */
    public static Message reactor(boolean isParallel, List<String> projects) {
        return new Message(withList(projects, "reactor", Boolean.toString(isParallel)));
    }

    /**
     * The result of {@code Resolve}: the path of the jar, which is empty if Maven could not fetch it. Reply: {@code
     * Ack}.
     */
    public static Message resolved(String jar) {
        return new Message("resolved", jar);
    }

    /**
     * A Surefire execution is about to run. Replies: {@code InvokeSurefire}, {@code RunUnmanaged} or {@code Done}.
     */
    public static KeyedMessage<ModuleKey> module() {
        return new KeyedMessage<>("module");
    }

    /** The extension cannot describe a Surefire execution. Replies: {@code RunUnmanaged} or {@code SkipTests}. */
    public static Message unknownSetUp(String project, String cause) {
        return new Message("unknown-set-up", project, cause);
    }

    /** The result of {@code InvokeSurefire}. Replies: {@code InvokeSurefire} or {@code Done}. */
    public static Message surefireEnded(boolean passed) {
        return new Message("surefire-ended", Boolean.toString(passed));
    }

    /**
     * A resident has woken. {@code lastBuild} is the id of its last complete build, or empty. Replies: {@code
     * Compile}, {@code RunTests} or {@code Build}.
     */
    public static Message awake(String lastBuild) {
        return new Message("awake", lastBuild);
    }

    /** The result of {@code Compile}. Replies: {@code Compile}, {@code RunTests} or {@code Build}. */
    public static Message compiled(boolean passed) {
        return new Message("compiled", Boolean.toString(passed));
    }

    /** One step of a complete build, sent in order just before {@code BuildEnded}. No reply. */
    public static KeyedMessage<StepKey> step() {
        return new KeyedMessage<>("step");
    }

    /** The build has ended. Reply: {@code Ack}. */
    public static KeyedMessage<BuildKey> buildEnded() {
        return new KeyedMessage<>("build-ended");
    }

    // From the agent. A message has no reply unless one is named.

    /**
     * The first message of a test JVM. {@code execution} is the number that the agent was started with; {@code
     * process} is empty on Java 8. Reply: {@code ClassOrder}.
     */
    public static Message forkStarted(String execution, String process) {
        return new Message("fork-started", execution, process);
    }

    /** Surefire has dropped a listed class, since the class holds no test. */
    public static Message noTests(String className) {
        return new Message("no-tests", className);
    }

    /** Asks whether a class may start. Reply: {@code Gate}. */
    public static Message mayStart(String className) {
        return new Message("may-start", className);
    }

    /**
     * A class is starting, and cannot be stopped. Reply: {@code Gate}; the agent waits for it but ignores its
     * value.
     */
    public static Message classStarted(String className) {
        return new Message("class-started", className);
    }

    /** A class has ended. */
    public static Message classEnded(String className) {
        return new Message("class-ended", className);
    }

    /** A test is starting, with the source name, name and display name that Surefire gives it. */
    public static Message caseStarted(String source, String name, String label) {
        return new Message("case-started", source, name, label);
    }

    /**
     * A test's result. Only a failure or a timeout has a stack trace and output. A timeout's stack trace has
     * frames and no message.
     */
    public static Message caseEnded(
            CaseStatus status, String source, String name, String label, String stackTrace, String output) {
        return new Message("case-ended", status.name(), source, name, label, stackTrace, output);
    }

    /** The JVM has to end, to stop a test that has timed out. Reply: {@code Ack}. */
    public static Message halting() {
        return new Message("halting");
    }

    /** A class uses or loads a Spring context. Each JVM numbers its contexts from 0. */
    public static Message context(ContextEvent event, String className, int number) {
        return new Message("context", event.name(), className, Integer.toString(number));
    }

    /**
     * Asks which static fields could be reached by the code that has run since this message was last sent. Reply:
     * {@code StaticFields}.
     */
    public static Message whichStatics() {
        return new Message("which-statics");
    }
}
