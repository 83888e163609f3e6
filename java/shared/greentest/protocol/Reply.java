package greentest.protocol;

import java.io.IOException;
import java.util.List;

/** greentest's reply to a {@link Message}, with a class for each kind. An optional value that is missing is null. */
public abstract class Reply {
    Reply() {}

    static Reply parse(List<String> fields) throws IOException {
        switch (fields.get(0)) {
            case "ack":
                return new Ack();
            case "resolve":
                return new Resolve(fields);
            case "run-unmanaged":
                return new RunUnmanaged();
            case "skip-tests":
                return new SkipTests();
            case "invoke-surefire":
                return new InvokeSurefire(fields);
            case "done":
                return new Done(fields);
            case "compile":
                return new Compile(fields);
            case "repeat":
                return new Repeat(fields);
            case "run-tests":
                return new RunTests();
            case "build":
                return new Build(fields);
            case "class-order":
                return new ClassOrder(fields);
            case "gate":
                return new Gate(fields);
            case "static-fields":
                return new StaticFields(fields);
            default:
                throw new IOException("unknown reply from greentest: " + fields.get(0));
        }
    }

    /** The message has been handled. */
    public static final class Ack extends Reply {}

    /** Fetch this jar, which the agent needs. */
    public static final class Resolve extends Reply {
        public final String coordinates;

        Resolve(List<String> fields) {
            coordinates = fields.get(1);
        }
    }

    /** Let Maven run this Surefire execution as it would without greentest. */
    public static final class RunUnmanaged extends Reply {}

    /** Skip this Surefire execution. */
    public static final class SkipTests extends Reply {}

    /**
     * Run Surefire once. {@code firstOptions} and {@code lastOptions} go before and after the project's
     * {@code argLine}. {@code serial} asks for one fork at a time, whatever the project says.
     * {@code mayRunNothing} says that Surefire must not fail if no class runs. {@code exclude} is a pattern for
     * the class files to leave out, or empty. If greentest has added to {@code MAVEN_OPTS}, {@code mavenOptions}
     * is the user's own value, which the tests are to see.
     */
    public static final class InvokeSurefire extends Reply {
        public final String firstOptions;
        public final String lastOptions;
        public final boolean serial;
        public final boolean mayRunNothing;
        public final String exclude;
        public final String mavenOptions;

        InvokeSurefire(List<String> fields) {
            firstOptions = fields.get(1);
            lastOptions = fields.get(2);
            serial = Boolean.parseBoolean(fields.get(3));
            mayRunNothing = Boolean.parseBoolean(fields.get(4));
            exclude = fields.get(5);
            mavenOptions = fields.size() > 6 ? fields.get(6) : null;
        }
    }

    /**
     * This Surefire execution needs no more runs. {@code failedInvocation} is null if it has passed. Otherwise it
     * is the index, from 0, of the invocation whose exception the execution is to throw.
     */
    public static final class Done extends Reply {
        public final Integer failedInvocation;

        Done(List<String> fields) {
            failedInvocation = fields.size() > 1 ? Integer.valueOf(fields.get(1)) : null;
        }
    }

    /**
     * A narrow compile: run the last build's step with the index {@code step} again, on these sources only. The
     * classes go into {@code scratch/classes}, and generated sources into {@code scratch/sources}.
     */
    public static final class Compile extends Reply {
        public final int step;
        public final String scratch;
        public final List<String> sources;

        Compile(List<String> fields) {
            step = Integer.parseInt(fields.get(1));
            scratch = fields.get(2);
            sources = fields.subList(3, fields.size());
        }
    }

    /** Run the last build's step with the index {@code step} again, just as it was. */
    public static final class Repeat extends Reply {
        public final int step;

        Repeat(List<String> fields) {
            step = Integer.parseInt(fields.get(1));
        }
    }

    /** Run only the Surefire executions of the last build. */
    public static final class RunTests extends Reply {}

    /** Run the whole lifecycle. Each filter is {@code name=value}, or the name of a property that is not set. */
    public static final class Build extends Reply {
        public final List<String> filters;

        Build(List<String> fields) {
            filters = fields.subList(1, fields.size());
        }
    }

    /**
     * The classes that a test JVM is to report, and whether to run them in this order instead of Surefire's. A test
     * may run for {@code timeoutMillis}, or for ever if that is 0.
     */
    public static final class ClassOrder extends Reply {
        public final boolean reorder;
        public final long timeoutMillis;
        public final List<String> classes;

        ClassOrder(List<String> fields) {
            reorder = Boolean.parseBoolean(fields.get(1));
            timeoutMillis = Long.parseLong(fields.get(2));
            classes = fields.subList(3, fields.size());
        }
    }

    /** Whether a class may run. If the class is a suite, the agent is to ask about each of its members too. */
    public static final class Gate extends Reply {
        public final boolean mayStart;
        public final List<String> members;

        Gate(List<String> fields) {
            mayStart = Boolean.parseBoolean(fields.get(1));
            members = fields.subList(2, fields.size());
        }
    }

    /** The static fields to compare, each as {@code package/Class.field}. */
    public static final class StaticFields extends Reply {
        public final List<String> names;

        StaticFields(List<String> fields) {
            names = fields.subList(1, fields.size());
        }
    }
}
