package greentest.lab;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.ObjectOutputStream;
import java.io.Serializable;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;

/**
 * Records which statements of the target method run, and a sample of the calls to it. The calls to this class are
 * inserted into the method's source by {@code MethodSource::instrumented}, on the Rust side.
 */
public final class MethodRecorder {
    private static final int MAX_CALLS = 48;
    private static final int MAX_CALL_BYTES = 256 << 10;

    /**
     * Whether each statement has run, by statement number. A method has less than 64 KB of bytecode, and so fewer
     * statements than this.
     */
    private static final boolean[] HITS = new boolean[1 << 16];
    /** The serialised calls. Buffers are equal by content, so a repeated call is kept once. */
    private static final Set<ByteBuffer> CALLS = new LinkedHashSet<>();
    private static long callCount;
    private static long nextRecordedCall;
    private static boolean isRecording;

    private MethodRecorder() {}

    public static void hit(int statement) {
        HITS[statement] = true;
    }

    /**
     * Called on entry to the method, with its receiver and arguments. The gap between recorded calls keeps
     * growing, so that early calls do not use up all of {@code MAX_CALLS}.
     */
    public static void enter(Object[] call) {
        if (callCount++ >= nextRecordedCall) {
            record(call);
        }
    }

    private static synchronized void record(Object[] call) {
        nextRecordedCall = callCount + callCount / 3;
        if (isRecording || CALLS.size() == MAX_CALLS) {
            return;
        }
        // Guard against re-entry, since serialising an argument may call the target method again.
        isRecording = true;
        call[0] = call[0] instanceof Serializable ? call[0] : null;
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (ObjectOutputStream out = new ObjectOutputStream(bytes)) {
            out.writeObject(call);
            out.flush();
            if (bytes.size() <= MAX_CALL_BYTES) {
                CALLS.add(ByteBuffer.wrap(bytes.toByteArray()));
            }
        } catch (IOException | RuntimeException | StackOverflowError e) {
            // The call cannot be serialised, so no variant is compared on it. The user is told how many calls were
            // compared.
        } finally {
            isRecording = false;
        }
    }

    static List<Integer> executedStatements() {
        List<Integer> executed = new ArrayList<>();
        for (int i = 0; i < HITS.length; i++) {
            if (HITS[i]) {
                executed.add(i);
            }
        }
        return executed;
    }

    static synchronized List<byte[]> calls() {
        List<byte[]> calls = new ArrayList<>();
        CALLS.forEach(call -> calls.add(call.array()));
        return calls;
    }
}
