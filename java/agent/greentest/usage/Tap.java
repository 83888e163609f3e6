package greentest.usage;

import greentest.shared.ClassPattern;

/** The methods through which a test reaches beyond its own code. Each calls {@link Taps#on}. */
public enum Tap {
    INSPECT("java/lang/Class", "(", "privateGetDeclaredFields privateGetDeclaredMethods privateGetDeclaredConstructors"
            + " privateGetPublicFields privateGetPublicMethods getGenericInfo getInterfaces annotationData"
            + " getEnumConstantsShared enumConstantDirectory getDeclaredClasses getRecordComponents getPermittedSubclasses"),
    FOR_NAME("java/lang/Class", "(", "forName"),
    LOAD_CLASS("java/lang/ClassLoader", "(Ljava/lang/String;)", "loadClass"),
    BUNDLE("java/util/ResourceBundle", "(Ljava/lang/String;", "getBundle"),

    VARIABLE("java/lang/ProcessEnvironment$StringEnvironment", "(Ljava/lang/Object;)", "get containsKey"),
    ENVIRONMENT("java/lang/ProcessEnvironment$String~", "()", "iterator"),

    PROPERTY_READ("java/util/Properties", "(Ljava/lang/", "getProperty get getOrDefault containsKey"),
    PROPERTY_UPDATE("java/util/Properties", "(Ljava/lang/Object;",
            "put putIfAbsent remove replace compute computeIfAbsent computeIfPresent merge"),
    PROPERTY_LIST("java/util/Properties", "(", "keySet entrySet values keys elements forEach replaceAll clone toString"
            + " contains containsValue equals writeHashtable"),
    PROPERTY_WRITE("java/lang/System", "(Ljava/lang/String;", "setProperty clearProperty"),
    ALL_PROPERTIES("java/lang/System", "(", "getProperties"),
    REPLACE_PROPERTIES("java/lang/System", "(", "setProperties"),
    PROPERTY_COPY_STARTS(Tap.SUREFIRE_UTILITIES, "()", "systemProps"),
    /** This tap is given the method's result instead of its arguments. */
    PROPERTY_COPY_ENDS(Tap.SUREFIRE_UTILITIES, "()", "systemProps"),
    DEFAULT_STREAM("java/lang/System", "(", "setIn setOut setErr"),
    DEFAULT_LOCALE("java/util/Locale", "(", "setDefault"),
    DEFAULT_ZONE("java/util/TimeZone", "(", "setDefault"),
    DEFAULT_HANDLER("java/net/CookieHandler", "(", "setDefault"),
    DEFAULT_SELECTOR("java/net/ProxySelector", "(", "setDefault"),
    DEFAULT_AUTHENTICATOR("java/net/Authenticator", "(", "setDefault"),
    DEFAULT_TLS("javax/net/ssl/SSLContext", "(", "setDefault"),
    DEFAULT_HTTPS("javax/net/ssl/HttpsURLConnection", "(", "setDefaultHostnameVerifier setDefaultSSLSocketFactory"),
    DEFAULT_FACTORY("java/net/URL", "(", "setURLStreamHandlerFactory"),
    SECURITY("java/security/Security", "(", "setProperty insertProviderAt removeProvider"),

    STREAM_IN("java/io/FileInputStream", "(Ljava/lang/String;", "open"),
    STREAM_OUT("java/io/FileOutputStream", "(Ljava/lang/String;", "open"),
    RANDOM_ACCESS("java/io/RandomAccessFile", "(Ljava/lang/String;", "open"),
    /** Needs its own tap, because the JDK does not reopen a zip file that is already open. */
    ZIP("java/util/zip/ZipFile", "(Ljava/io/File;ILjava/nio/charset/Charset;)", "<init>"),
    FILE_CHECK("java/io/File", "()", "exists isFile isDirectory length lastModified canRead canWrite canExecute"),
    FILE_LIST("java/io/File", "(", "list listFiles"),
    FILE_CREATE("java/io/File", "()", "mkdir createNewFile"),
    FILE_DELETE("java/io/File", "()", "delete"),
    FILE_RENAME("java/io/File", "(", "renameTo"),
    /** This tap is given the method's result instead of its arguments. */
    FILE_TEMPORARY("java/io/File", "(", "createTempFile"),
    PATH_OPEN(Tap.PROVIDER, Tap.PATH, "newByteChannel newFileChannel newAsynchronousFileChannel"),
    PATH_LIST(Tap.PROVIDER, Tap.PATH, "newDirectoryStream"),
    PATH_CREATE(Tap.PROVIDER, Tap.PATH, "createDirectory"),
    PATH_SYMBOLIC_LINK(Tap.PROVIDER, Tap.PATH, "createSymbolicLink"),
    PATH_DELETE(Tap.PROVIDER, Tap.PATH, "delete deleteIfExists"),
    PATH_COPY(Tap.PROVIDER, Tap.PATH, "copy move"),
    PATH_LINK(Tap.PROVIDER, Tap.PATH, "createLink"),
    PATH_CHECK(Tap.PROVIDER, Tap.PATH, "checkAccess exists isDirectory isRegularFile isReadable isWritable isExecutable"
            + " isSameFile readAttributes readAttributesIfExists getFileAttributeView readSymbolicLink"),
    PATH_REAL("sun/nio/fs/UnixPath", "(", "toRealPath"),

    PROCESS("java/lang/ProcessImpl", "(", "start"),
    /** This tap is given the method's result instead of its arguments. */
    PROCESS_STARTED("java/lang/ProcessImpl", "(", "start"),
    NATIVE("java/lang/Runtime", "(Ljava/lang/Class;", "load0 loadLibrary0"),
    SOCKET_BIND("java/net/~Socket", "(Ljava/net/SocketAddress;", "bind"),
    SOCKET_CONNECT("java/net/~Socket", "(Ljava/net/", "connect send"),
    CHANNEL_BIND("sun/nio/ch/~ChannelImpl", "(Ljava/net/SocketAddress;", "bind"),
    CHANNEL_CONNECT("sun/nio/ch/~ChannelImpl", "(Ljava/n", "connect blockingConnect send"),

    BEAN("org/springframework/beans/factory/support/AbstractAutowireCapableBeanFactory", "(", "invokeAwareMethods"),
    COMPONENT_SCAN("org/springframework/context/annotation/ClassPathScanningCandidateComponentProvider",
            "(Ljava/lang/String;", "scanCandidateComponents"),
    ENTITY_SCAN("org/springframework/orm/jpa/persistenceunit/PersistenceManagedTypesScanner",
            "(Ljava/lang/String;", "scanPackage"),
    BOOT_BINDING("org/springframework/boot/context/properties/bind/Binder", Tap.BOOT_NAME, "bind bindOrCreate"),
    BOOT_LOOKUP(Tap.BOOT_SOURCE, Tap.BOOT_NAME, "getConfigurationProperty containsDescendantOf"),
    /** Needs its own tap, because Spring Boot caches the names that it has listed. */
    BOOT_LIST(Tap.BOOT_SOURCE, "()", "stream iterator"),

    /** This tap is given the method's result instead of its arguments. */
    JACOCO_CLASS("org/jacoco/agent/rt/~/ExecutionDataStore", "(Ljava/lang/Long;", "get");

    private static final String PROVIDER = "sun/nio/fs/~FileSystemProvider";
    private static final String SUREFIRE_UTILITIES = "org/apache/maven/surefire/~util/internal/ObjectUtils";
    private static final String BOOT_SOURCE =
            "org/springframework/boot/context/properties/source/SpringIterableConfigurationPropertySource";
    private static final String BOOT_NAME = "(Lorg/springframework/boot/context/properties/source/ConfigurationPropertyName;";
    private static final String PATH = "(Ljava/nio/file/Path;";

    private final ClassPattern owner;
    private final String parameters;
    private final String methods;

    /** {@code parameters} is the prefix that a tapped method's descriptor must have. */
    Tap(String owner, String parameters, String methods) {
        this.owner = new ClassPattern(owner);
        this.parameters = parameters;
        this.methods = " " + methods + " ";
    }

    /** Whether a class, named with slashes, may have one of this tap's methods. */
    public boolean isIn(String className) {
        return owner.is(className);
    }

    /** Whether a method of a matching class is tapped. */
    public boolean is(String method, String descriptor) {
        return descriptor.startsWith(parameters) && methods.contains(" " + method + " ");
    }

    /** Whether the call comes at the method's end, with its result, rather than at its start. */
    public boolean takesResult() {
        return this == FILE_TEMPORARY || this == PROCESS_STARTED || this == PROPERTY_COPY_ENDS || this == JACOCO_CLASS;
    }
}
