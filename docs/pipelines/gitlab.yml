# Copy to .gitlab-ci.yml, set the CI/CD variable GREENTEST_GIT to greentest's git URL, and add .pipeline to .gitignore.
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
  image: rust:1.95-bookworm
  cache:
    key: greentest-0.1.0
    paths: [.pipeline/bin]
  script:
    - test -x .pipeline/bin/greentest || cargo install --locked --root .pipeline --git "$GREENTEST_GIT" --version 0.1.0 greentest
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
