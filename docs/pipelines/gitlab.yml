# Copy to .gitlab-ci.yml, and add .pipeline to .gitignore. Set the CI/CD variable GREENTEST_RELEASE to the URL under
# which a release of greentest has its archives.
stages: [install, plan, test, report]

default:
  image: maven:3.9-eclipse-temurin-21
  before_script:
    - export PATH="$CI_PROJECT_DIR/.pipeline/bin:$PATH"

variables:
  MAVEN_OPTS: -Dmaven.repo.local=$CI_PROJECT_DIR/.pipeline/m2

.maven: &maven
  key: { files: [pom.xml] }
  paths: [.pipeline/m2]

.store: &store
  key: greentest-store
  paths: [.pipeline/store]

install:
  stage: install
  script:
    - mkdir -p .pipeline/bin && cd .pipeline
    - name=greentest-$(uname -m)-unknown-linux-gnu
    - curl -fsSL --remote-name-all "$GREENTEST_RELEASE/$name.tar.gz" "$GREENTEST_RELEASE/$name.tar.gz.sha256"
    - sha256sum -c "$name.tar.gz.sha256"
    - tar -xzf "$name.tar.gz" -C bin --strip-components 1 "$name/greentest"
  artifacts:
    paths: [.pipeline/bin]

plan:
  stage: plan
  cache:
    - *maven
    - <<: *store
      policy: pull
  script:
    - if [ -e .pipeline/store ]; then greentest import .pipeline/store; fi
    - greentest plan --json > .pipeline/plan.json
    - greentest export .pipeline/store
  artifacts:
    paths: [.pipeline/plan.json, .pipeline/store]

test:
  stage: test
  parallel: 4
  cache: *maven
  script:
    - greentest import .pipeline/store
    - greentest --shard auto --shard-plan .pipeline/plan.json --junit .pipeline/junit.xml
  after_script:
    - .pipeline/bin/greentest export ".pipeline/shards/$CI_NODE_INDEX"
  artifacts:
    when: always
    paths: [.pipeline/shards]
    reports:
      junit: .pipeline/junit.xml

report:
  stage: report
  when: always
  cache:
    <<: *store
    policy: push
  script:
    - greentest import .pipeline/shards/*
    - greentest export .pipeline/store
    - greentest report --html energy.html
  artifacts:
    expose_as: energy
    paths: [energy.html]
