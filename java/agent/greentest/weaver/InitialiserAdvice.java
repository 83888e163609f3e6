package greentest.weaver;

import org.objectweb.asm.Label;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.Type;

/** Makes a static initialiser call {@code initialises} first, and {@code initialised} however it ends. */
final class InitialiserAdvice extends MethodVisitor implements Opcodes {
    private final Label body = new Label();
    private final String hooks;
    private final Type owner;
    private final boolean hasFrames;

    /**
     * {@code hooks} is the class with those two methods, and {@code version} is the class file version of
     * {@code owner}.
     */
    InitialiserAdvice(MethodVisitor next, String hooks, String owner, int version) {
        super(ASM9, next);
        this.hooks = hooks;
        this.owner = Type.getObjectType(owner);
        hasFrames = (version & 0xFFFF) >= V1_6;
    }

    /**
     * Raises a class file version to at least Java 5, since older class files cannot name a class as a constant.
     */
    static int atLeastJava5(int version) {
        return (version & 0xFFFF) < V1_5 ? V1_5 : version;
    }

    @Override
    public void visitCode() {
        super.visitCode();
        call("initialises");
        super.visitLabel(body);
    }

    @Override
    public void visitInsn(int opcode) {
        if (opcode == RETURN) {
            call("initialised");
        }
        super.visitInsn(opcode);
    }

    @Override
    public void visitMaxs(int stack, int locals) {
        Label handler = new Label();
        super.visitTryCatchBlock(body, handler, handler, null);
        super.visitLabel(handler);
        if (hasFrames) {
            super.visitFrame(F_FULL, 0, new Object[0], 1, new Object[] {"java/lang/Throwable"});
        }
        call("initialised");
        super.visitInsn(ATHROW);
        super.visitMaxs(stack, locals);
    }

    private void call(String hook) {
        super.visitLdcInsn(owner);
        super.visitMethodInsn(INVOKESTATIC, hooks, hook, "(Ljava/lang/Class;)V", false);
    }
}
