package greentest.weaver;

import greentest.agent.HookPoint;
import greentest.agent.HookPoint.Shape;
import org.objectweb.asm.Label;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.Type;

/** Writes the calls to {@code Hooks} into one method. */
final class Advice extends MethodVisitor implements Opcodes {
    static final String DESCRIPTOR_FIELD = "testDescriptor";

    private static final String HOOKS = "greentest/agent/Hooks";
    private static final String POINT = "greentest/agent/HookPoint";
    private static final String ARGUMENTS = "(L" + POINT + ";Ljava/lang/Object;Ljava/lang/Object;)";

    private final HookPoint point;
    private final String owner;
    private final String type;
    private final String descriptorType;
    private final boolean hasFrames;
    private final Label body = new Label();
    private final Label veto = new Label();

    Advice(MethodVisitor next, HookPoint point, String owner, String type, String descriptorType, boolean hasFrames) {
        super(ASM9, next);
        this.point = point;
        this.owner = owner;
        this.type = type;
        this.descriptorType = descriptorType;
        this.hasFrames = hasFrames;
    }

    /** Whether the hook point's shape can be woven into a method with the descriptor {@code type}. */
    static boolean fits(HookPoint point, String type) {
        boolean isVoid = type.endsWith(")V");
        return point.shape == Shape.GATE ? isVoid : point.shape != Shape.RESULT || !isVoid;
    }

    private boolean callsExit() {
        return point.shape == Shape.GATE || point.shape == Shape.AROUND;
    }

    @Override
    public void visitCode() {
        super.visitCode();
        if (point.shape == Shape.RESULT) {
            return;
        }
        call("enter", "Z");
        if (point.shape == Shape.GATE) {
            super.visitJumpInsn(IFEQ, veto);
        } else {
            super.visitInsn(POP);
        }
        super.visitLabel(body);
    }

    @Override
    public void visitInsn(int opcode) {
        if (opcode == ARETURN && point.shape == Shape.RESULT) {
            super.visitMethodInsn(INVOKESTATIC, HOOKS, "result", "(Ljava/lang/Object;)Ljava/lang/Object;", false);
            super.visitTypeInsn(CHECKCAST, Type.getReturnType(type).getInternalName());
        } else if (opcode >= IRETURN && opcode <= RETURN && callsExit()) {
            call("exit", "V");
        }
        super.visitInsn(opcode);
    }

    /**
     * Appends our exception handler and early return. They go after the method's body, where they need not know
     * its local variables.
     */
    @Override
    public void visitMaxs(int stack, int locals) {
        if (callsExit()) {
            Label handler = new Label();
            // Declare our handler last, so that the method's own handlers take precedence.
            super.visitTryCatchBlock(body, handler, handler, null);
            branch(handler, "java/lang/Throwable");
            call("exit", "V");
            super.visitInsn(ATHROW);
        }
        if (point.shape == Shape.GATE) {
            branch(veto);
            super.visitInsn(RETURN);
        }
        super.visitMaxs(stack, locals);
    }

    private void branch(Label label, Object... stack) {
        super.visitLabel(label);
        if (hasFrames) {
            Object[] locals = takesObject() ? new Object[] {owner, "java/lang/Object"} : new Object[] {owner};
            super.visitFrame(F_FULL, locals.length, locals, stack.length, stack);
        }
    }

    private boolean takesObject() {
        return type.startsWith("(L");
    }

    private void call(String hook, String result) {
        super.visitFieldInsn(GETSTATIC, POINT, point.name(), "L" + POINT + ";");
        super.visitVarInsn(ALOAD, 0);
        if (point == HookPoint.NODE) {
            super.visitVarInsn(ALOAD, 0);
            super.visitFieldInsn(GETFIELD, owner, DESCRIPTOR_FIELD, descriptorType);
        } else if (type.startsWith("([BII")) {
            super.visitVarInsn(ALOAD, 1);
            super.visitVarInsn(ILOAD, 2);
            super.visitVarInsn(ILOAD, 3);
            super.visitMethodInsn(INVOKESTATIC, "java/nio/ByteBuffer", "wrap", "([BII)Ljava/nio/ByteBuffer;", false);
        } else if (takesObject()) {
            super.visitVarInsn(ALOAD, 1);
        } else {
            super.visitInsn(ACONST_NULL);
        }
        super.visitMethodInsn(INVOKESTATIC, HOOKS, hook, ARGUMENTS + result, false);
    }
}
