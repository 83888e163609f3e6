package greentest.weaver;

import java.util.ArrayList;
import java.util.List;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.ClassVisitor;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.Label;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.Type;

/** Puts a probe at the start of each method of one class. It adds no field or method. */
final class Probing extends ClassVisitor implements Opcodes {
    private static final String PROBES = "greentest/trail/Probes";

    private final List<String> methods = new ArrayList<>();
    private final int placeholder;
    private Type owner;
    private boolean hasFrames;

    private Probing(ClassWriter writer, int placeholder) {
        super(ASM9, writer);
        this.placeholder = placeholder;
    }

    static Woven weave(byte[] original) {
        ClassReader reader = new ClassReader(original);
        ClassWriter writer = new ClassWriter(reader, ClassWriter.COMPUTE_MAXS);
        // The class's first probe is a constant of its own, which is filled in each time that it loads.
        int placeholder = 0x6772656e;
        while (writer.newConst(placeholder) < reader.getItemCount()) {
            placeholder++;
        }
        int constant = writer.newConst(placeholder);
        Probing probing = new Probing(writer, placeholder);
        reader.accept(probing, 0);
        byte[] bytes = writer.toByteArray();
        return new Woven(bytes, new ClassReader(bytes).getItem(constant), probing.methods);
    }

    @Override
    public void visit(int version, int access, String name, String signature, String parent, String[] interfaces) {
        owner = Type.getObjectType(name);
        hasFrames = (version & 0xFFFF) >= V1_6;
        // Older class files cannot name a class as a constant.
        super.visit((version & 0xFFFF) < V1_5 ? V1_5 : version, access, name, signature, parent, interfaces);
    }

    @Override
    public MethodVisitor visitMethod(int access, String name, String type, String signature, String[] thrown) {
        boolean isInitialiser = name.equals("<clinit>");
        return new MethodVisitor(ASM9, super.visitMethod(access, name, type, signature, thrown)) {
            private final Label body = new Label();

            @Override
            public void visitCode() {
                super.visitCode();
                methods.add(name + type);
                if (isInitialiser) {
                    tell("initialises");
                    super.visitLabel(body);
                }
                super.visitLdcInsn(placeholder);
                super.visitIntInsn(SIPUSH, methods.size());
                super.visitInsn(IADD);
                super.visitMethodInsn(INVOKESTATIC, PROBES, "hit", "(I)V", false);
            }

            @Override
            public void visitInsn(int opcode) {
                if (isInitialiser && opcode == RETURN) {
                    tell("initialised");
                }
                super.visitInsn(opcode);
            }

            @Override
            public void visitMaxs(int stack, int locals) {
                if (isInitialiser) {
                    Label handler = new Label();
                    super.visitTryCatchBlock(body, handler, handler, null);
                    super.visitLabel(handler);
                    if (hasFrames) {
                        super.visitFrame(F_FULL, 0, new Object[0], 1, new Object[] {"java/lang/Throwable"});
                    }
                    tell("initialised");
                    super.visitInsn(ATHROW);
                }
                super.visitMaxs(stack, locals);
            }

            private void tell(String hook) {
                super.visitLdcInsn(owner);
                super.visitMethodInsn(INVOKESTATIC, PROBES, hook, "(Ljava/lang/Class;)V", false);
            }
        };
    }
}
