package greentest.weaver;

import greentest.usage.Libraries;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.ClassVisitor;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.FieldVisitor;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;

/** Makes a library's class known to {@link Libraries}, if it has static fields that can hold something. */
final class LibraryClass extends ClassVisitor implements Opcodes {
    private String owner;
    private int version;
    private boolean canHoldState;
    private boolean isWoven;

    private LibraryClass(ClassWriter writer) {
        super(ASM9, writer);
    }

    /** Returns the new class file, or null to keep the old one. */
    static byte[] watch(String className, ClassLoader loader, byte[] original) {
        ClassReader reader = new ClassReader(original);
        LibraryClass survey = new LibraryClass(null);
        reader.accept(survey, ClassReader.SKIP_CODE | ClassReader.SKIP_DEBUG);
        if (!survey.canHoldState) {
            return null;
        }
        Libraries.register(className, loader);
        // If the initialiser is not woven, what it does is attributed to the test class that is running.
        if (!survey.isWoven || !Weaver.seesAgent(loader)) {
            return null;
        }
        ClassWriter writer = new ClassWriter(reader, ClassWriter.COMPUTE_MAXS);
        reader.accept(new LibraryClass(writer), 0);
        return writer.toByteArray();
    }

    @Override
    public void visit(int version, int access, String name, String signature, String parent, String[] interfaces) {
        owner = name;
        this.version = version;
        super.visit(InitialiserAdvice.atLeastJava5(version), access, name, signature, parent, interfaces);
    }

    @Override
    public FieldVisitor visitField(int access, String name, String type, String signature, Object value) {
        boolean isConstant = (access & ACC_FINAL) != 0 && (type.length() == 1 || type.equals("Ljava/lang/String;"));
        canHoldState |= (access & ACC_STATIC) != 0 && !isConstant && (access & ACC_SYNTHETIC) == 0;
        return super.visitField(access, name, type, signature, value);
    }

    @Override
    public MethodVisitor visitMethod(int access, String name, String type, String signature, String[] thrown) {
        MethodVisitor next = super.visitMethod(access, name, type, signature, thrown);
        if (!name.equals("<clinit>")) {
            return next;
        }
        isWoven = true;
        return next == null ? null : new InitialiserAdvice(next, "greentest/usage/Libraries", owner, version);
    }
}
