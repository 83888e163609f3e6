package greentest.weaver;

import java.util.ArrayList;
import java.util.List;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.ClassVisitor;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;

/** Puts a probe at the start of each method of one class. It adds no field or method. */
final class ProbeInserter extends ClassVisitor implements Opcodes {
    private static final String PROBES = "greentest/usage/Probes";

    private final List<String> methods = new ArrayList<>();
    private final int placeholder;
    private String owner;
    private int version;

    private ProbeInserter(ClassWriter writer, int placeholder) {
        super(ASM9, writer);
        this.placeholder = placeholder;
    }

    static ProbedClass weave(byte[] original) {
        ClassReader reader = new ClassReader(original);
        ClassWriter writer = new ClassWriter(reader, ClassWriter.COMPUTE_MAXS);
        // The number of the class's first probe is filled in each time that the class loads. Reserve a new entry
        // in the constant pool for that number, with a placeholder value that the class does not already use.
        int placeholder = 0x6772656e;
        while (writer.newConst(placeholder) < reader.getItemCount()) {
            placeholder++;
        }
        int constant = writer.newConst(placeholder);
        ProbeInserter probing = new ProbeInserter(writer, placeholder);
        reader.accept(probing, 0);
        byte[] bytes = writer.toByteArray();
        return new ProbedClass(bytes, new ClassReader(bytes).getItem(constant), probing.methods);
    }

    @Override
    public void visit(int version, int access, String name, String signature, String parent, String[] interfaces) {
        owner = name;
        this.version = version;
        super.visit(InitialiserAdvice.atLeastJava5(version), access, name, signature, parent, interfaces);
    }

    @Override
    public MethodVisitor visitMethod(int access, String name, String type, String signature, String[] thrown) {
        MethodVisitor next = super.visitMethod(access, name, type, signature, thrown);
        return new MethodVisitor(ASM9, name.equals("<clinit>") ? new InitialiserAdvice(next, PROBES, owner, version) : next) {
            @Override
            public void visitCode() {
                super.visitCode();
                methods.add(name + type);
                super.visitLdcInsn(placeholder);
                super.visitIntInsn(SIPUSH, methods.size());
                super.visitInsn(IADD);
                super.visitMethodInsn(INVOKESTATIC, PROBES, "hit", "(I)V", false);
            }
        };
    }
}
