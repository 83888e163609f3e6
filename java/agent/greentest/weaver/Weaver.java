package greentest.weaver;

import greentest.agent.HookPoint;
import greentest.agent.Hooks;
import java.io.File;
import java.lang.instrument.ClassFileTransformer;
import java.lang.instrument.Instrumentation;
import java.security.ProtectionDomain;
import org.objectweb.asm.ClassReader;
import org.objectweb.asm.ClassVisitor;
import org.objectweb.asm.ClassWriter;
import org.objectweb.asm.FieldVisitor;
import org.objectweb.asm.MethodVisitor;
import org.objectweb.asm.Opcodes;

/** Weaves each {@link HookPoint} as its class loads. It adds no field or method, and touches no test. */
public final class Weaver implements ClassFileTransformer {
    private static final HookPoint[] POINTS = HookPoint.values();

    private Weaver() {}

    /** Called by the agent before any other agent starts, if what the tests use is to be recorded. */
    public static void installTaps(Instrumentation instrumentation) {
        TapTransformer.install(instrumentation);
    }

    /**
     * Called by the agent after all others have started. Also adds probes if {@code cache}, the folder for woven
     * classes, is not null.
     */
    public static void install(Instrumentation instrumentation, File cache) {
        instrumentation.addTransformer(new Weaver());
        if (cache != null) {
            instrumentation.addTransformer(new ProbeTransformer(cache));
        }
    }

    @Override
    public byte[] transform(ClassLoader loader, String name, Class<?> old, ProtectionDomain domain, byte[] bytes) {
        for (HookPoint point : POINTS) {
            if (name != null && point.isIn(name)) {
                return seesAgent(loader) ? weave(name, bytes) : null;
            }
        }
        return null;
    }

    /**
     * Whether {@code loader} finds the agent's classes. Some loaders, such as OSGi's, do not search the boot class
     * path.
     */
    static boolean seesAgent(ClassLoader loader) {
        try {
            return Class.forName(Hooks.class.getName(), false, loader) == Hooks.class;
        } catch (ClassNotFoundException | LinkageError e) {
            return false;
        }
    }

    private static byte[] weave(String owner, byte[] bytes) {
        ClassReader reader = new ClassReader(bytes);
        ClassWriter writer = new ClassWriter(reader, ClassWriter.COMPUTE_MAXS);
        boolean hasFrames = reader.readUnsignedShort(6) >= Opcodes.V1_6;
        reader.accept(new ClassVisitor(Opcodes.ASM9, writer) {
            private String descriptorType;

            @Override
            public FieldVisitor visitField(int access, String name, String type, String signature, Object value) {
                if (name.equals(Advice.DESCRIPTOR_FIELD)) {
                    descriptorType = type;
                }
                return super.visitField(access, name, type, signature, value);
            }

            @Override
            public MethodVisitor visitMethod(int access, String name, String type, String signature, String[] thrown) {
                MethodVisitor next = super.visitMethod(access, name, type, signature, thrown);
                if ((access & (Opcodes.ACC_STATIC | Opcodes.ACC_BRIDGE | Opcodes.ACC_ABSTRACT)) != 0) {
                    return next;
                }
                for (HookPoint point : POINTS) {
                    boolean matches = point.isIn(owner) && point.method.equals(name) && Advice.fits(point, type);
                    if (matches && (point != HookPoint.NODE || descriptorType != null)) {
                        return new Advice(next, point, owner, type, descriptorType, hasFrames);
                    }
                }
                return next;
            }
        }, 0);
        return writer.toByteArray();
    }
}
