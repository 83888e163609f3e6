package greentest.weaver;

import greentest.protocol.UsageEvent;
import greentest.usage.Tap;
import greentest.usage.Taps;
import greentest.usage.ThreadState;
import greentest.usage.UsageLog;
import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.lang.instrument.UnmodifiableClassException;
import java.security.ProtectionDomain;
import java.util.ArrayList;
import java.util.List;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.ClassVisitor;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;
import org.objectweb.asm.Type;

/** Weaves a call into the methods of each {@code Tap}, most of which are in the JDK. */
final class TapTransformer implements ClassFileTransformer, Opcodes {
    private static final Tap[] TAPS = Tap.values();

    static void install(Instrumentation instrumentation) {
        // Load the classes that taps need now, before the class loaders themselves are tapped.
        Taps.prepare();
        instrumentation.addTransformer(new TapTransformer(), true);
        List<Class<?>> loaded = new ArrayList<>();
        for (Class<?> type : instrumentation.getAllLoadedClasses()) {
            if (type.getClassLoader() == null && isTapped(type.getName().replace('.', '/'))) {
                loaded.add(type);
            }
        }
        try {
            instrumentation.retransformClasses(loaded.toArray(new Class<?>[0]));
        } catch (UnmodifiableClassException | RuntimeException | LinkageError e) {
            UsageLog.add(UsageEvent.incomplete("this JDK cannot be watched (" + e + ")"));
        }
    }

    private static boolean isTapped(String className) {
        for (Tap tap : TAPS) {
            if (tap.isIn(className)) {
                return true;
            }
        }
        return false;
    }

    @Override
    public byte[] transform(ClassLoader loader, String name, Class<?> old, ProtectionDomain domain, byte[] bytes) {
        if (name == null || !isTapped(name) || (loader != null && !Weaver.seesAgent(loader))) {
            return null;
        }
        ThreadState thread = ThreadState.current();
        boolean wasInAgent = thread.isInAgent;
        thread.isInAgent = true;
        try {
            return weave(name, bytes);
        } catch (RuntimeException | LinkageError e) {
            UsageLog.add(UsageEvent.incomplete("this JDK cannot be watched (" + e + ")"));
            return null;
        } finally {
            thread.isInAgent = wasInAgent;
        }
    }

    private static byte[] weave(String owner, byte[] bytes) {
        ClassReader reader = new ClassReader(bytes);
        ClassWriter writer = new ClassWriter(reader, ClassWriter.COMPUTE_MAXS);
        reader.accept(new ClassVisitor(ASM9, writer) {
            @Override
            public MethodVisitor visitMethod(int access, String name, String type, String signature, String[] thrown) {
                MethodVisitor next = super.visitMethod(access, name, type, signature, thrown);
                for (Tap tap : TAPS) {
                    if (tap.isIn(owner) && tap.is(name, type)) {
                        next = new Call(next, tap, access, name, type);
                    }
                }
                return next;
            }
        }, 0);
        return writer.toByteArray();
    }

    /**
     * Writes the call into one method. The added code has no branch, so the method's stack map frames stay as they
     * are.
     */
    private static final class Call extends MethodVisitor {
        private final Tap tap;
        private final boolean isStatic;
        private final boolean hasSelf;
        private final Type[] parameters;

        Call(MethodVisitor next, Tap tap, int access, String name, String type) {
            super(ASM9, next);
            this.tap = tap;
            isStatic = (access & ACC_STATIC) != 0;
            hasSelf = !isStatic && !name.equals("<init>");
            parameters = Type.getArgumentTypes(type);
        }

        @Override
        public void visitCode() {
            super.visitCode();
            if (!tap.takesResult()) {
                pushTap();
                if (hasSelf) {
                    super.visitVarInsn(ALOAD, 0);
                } else {
                    super.visitInsn(ACONST_NULL);
                }
                pushArgument(0);
                pushArgument(1);
                call();
            }
        }

        @Override
        public void visitInsn(int opcode) {
            if (opcode == ARETURN && tap.takesResult()) {
                super.visitInsn(DUP);
                pushTap();
                super.visitInsn(SWAP);
                super.visitInsn(ACONST_NULL);
                super.visitInsn(SWAP);
                super.visitInsn(ACONST_NULL);
                call();
            }
            super.visitInsn(opcode);
        }

        private void pushTap() {
            super.visitFieldInsn(GETSTATIC, "greentest/usage/Tap", tap.name(), "Lgreentest/usage/Tap;");
        }

        /**
         * Pushes the argument at {@code index}. No tapped method has a {@code long} or a {@code double} as its
         * first parameter, so the slot follows directly from the index.
         */
        private void pushArgument(int index) {
            int sort = index < parameters.length ? parameters[index].getSort() : Type.VOID;
            int slot = index + (isStatic ? 0 : 1);
            if (sort == Type.OBJECT || sort == Type.ARRAY) {
                super.visitVarInsn(ALOAD, slot);
            } else if (sort == Type.INT || sort == Type.BOOLEAN) {
                String box = sort == Type.INT ? "java/lang/Integer" : "java/lang/Boolean";
                super.visitVarInsn(ILOAD, slot);
                super.visitMethodInsn(INVOKESTATIC, box, "valueOf",
                        "(" + parameters[index] + ")L" + box + ";", false);
            } else {
                super.visitInsn(ACONST_NULL);
            }
        }

        private void call() {
            String object = "Ljava/lang/Object;";
            super.visitMethodInsn(INVOKESTATIC, "greentest/usage/Taps", "on",
                    "(Lgreentest/usage/Tap;" + object + object + object + ")V", false);
        }
    }
}
