package greentest.weaver;

import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.File;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** A class file with probes woven in. It is cached on disk, because weaving is most of the cost of recording. */
final class ProbedClass {
    final List<String> methods;

    private final byte[] bytes;
    private final int baseOffset;

    ProbedClass(byte[] bytes, int baseOffset, List<String> methods) {
        this.bytes = bytes;
        this.baseOffset = baseOffset;
        this.methods = methods;
    }

    byte[] withBase(int base) {
        return ByteBuffer.wrap(bytes).putInt(baseOffset, base).array();
    }

    /**
     * Reads a woven class from the cache. Returns null unless it was woven from exactly the bytes in
     * {@code original}.
     */
    static ProbedClass load(File file, byte[] original) {
        try (DataInputStream in = new DataInputStream(new BufferedInputStream(new FileInputStream(file)))) {
            if (in.readInt() != original.length || !Arrays.equals(read(in, original.length), original)) {
                return null;
            }
            List<String> methods = new ArrayList<>();
            for (int left = in.readInt(); left > 0; left--) {
                methods.add(in.readUTF());
            }
            return new ProbedClass(read(in, in.readInt()), in.readInt(), methods);
        } catch (IOException e) {
            return null;
        }
    }

    /**
     * Writes this class to the cache. The file is written under a temporary name and then renamed, since several
     * JVMs share the cache.
     */
    void save(File file, byte[] original) {
        File draft = new File(file.getPath() + "." + System.nanoTime());
        try (DataOutputStream out = new DataOutputStream(new BufferedOutputStream(new FileOutputStream(draft)))) {
            out.writeInt(original.length);
            out.write(original);
            out.writeInt(methods.size());
            for (String method : methods) {
                out.writeUTF(method);
            }
            out.writeInt(bytes.length);
            out.write(bytes);
            out.writeInt(baseOffset);
            out.flush();
            draft.renameTo(file);
        } catch (IOException e) {
            draft.delete();
        }
    }

    private static byte[] read(DataInputStream in, int length) throws IOException {
        byte[] bytes = new byte[length];
        in.readFully(bytes);
        return bytes;
    }
}
