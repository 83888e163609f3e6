package greentest.protocol;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;

/**
 * A message whose verb is followed by keys and values in turn. A key may repeat, or be missing.
 * {@code src/jvm/protocol/keyed.rs} says what each key means.
 */
public final class KeyedMessage<K extends Enum<K>> extends Message {
    /** A Surefire or Failsafe execution, as Maven has configured it. */
    public enum ModuleKey {
        PROJECT,
        EXECUTION_ID,
        PLUGIN_VERSION,
        GOAL,
        FORK_COUNT,
        FORK_MODE,
        REUSE_FORKS,
        PARALLEL,
        RUN_ORDER,
        TEST,
        DEBUG_FORKED_PROCESS,
        ARG_LINE,
        RERUN_FAILING_TESTS_COUNT,
        REPORTS_DIRECTORY,
        TEMP_DIR,
        TEST_CLASSES_DIRECTORY,
        TEST_SOURCE_DIRECTORY,
        SUITE_XML_FILES,
        TEST_SOURCE_ROOTS,
        MAIN_SOURCE_ROOTS,
        ENCODING,
        HAS_TEST_NG,
        CAN_NEGATE_TESTS,
        CLASSES,
        CLASS_PATH,
        BASEDIR,
        BUILD_DIRECTORY,
        CONFIGURATION,
        CONFIGURED_FILES,
        LOCAL_REPOSITORY,
        JAVA_HOME,
        JAVA,
        MAVEN_OPTIONS,
        LATER_STEPS,
        HAS_LATER_GATE,
    }

    /** One execution of a plugin's goal. */
    public enum StepKey {
        MARK,
        GROUP,
        PLUGIN,
        GOAL,
        EXECUTION_ID,
        BUILD_DIRECTORY,
        RUNS_TESTS,
        IS_SKIPPED,
        IS_UNKNOWN,
        HAS_LEFT_THREAD,
        PATHS,
        ANT_TASKS,
        OUTPUT,
        SOURCE_ROOTS,
        ROOTS_FOR_CLASSES,
        GENERATED_SOURCES,
        HAS_INCLUDES,
        COMPILER_ID,
        PROC,
        ANNOTATION_PROCESSORS,
        PROCESSOR_PATH,
        COMPILER_ARGUMENTS,
        CLASS_PATH,
    }

    /** How a build ended, and what it read and wrote. */
    public enum BuildKey {
        HAS_FAILED,
        FAILED_GOAL,
        IS_EXHAUSTED,
        STAYS_RESIDENT,
        HAS_LEFT_THREADS,
        LOCAL_REPOSITORY,
        BUILD_ID,
        SET_UP,
        BUILD_DIRECTORIES,
        OUTPUTS,
        TREES,
        RESOURCE_FOLDERS,
        EXPIRY_MILLIS,
    }

    private final List<String> fields = new ArrayList<>();

    KeyedMessage(String verb) {
        fields.add(verb);
    }

    /** Adds a key and its value. An array or a collection adds a pair for each element, and null adds none. */
    public void add(K key, Object value) {
        if (value instanceof Object[]) {
            add(key, Arrays.asList((Object[]) value));
        } else if (value instanceof Collection) {
            for (Object element : (Collection<?>) value) {
                add(key, element);
            }
        } else if (value != null) {
            fields.add(key.name());
            fields.add(value.toString());
        }
    }

    @Override
    List<String> fields() {
        return fields;
    }
}
