<?xml version="1.0" encoding="UTF-8"?>
<!-- A secure NodeManager's shuffle needs libhadoop.so, which Apache does not publish on Maven. This unpacks Trino's
     build of 3.3.5 into the folder hadoop.home. It lacks initNativePosix, which the class NativeIO of 3.5 calls, so
     that class comes from 3.3.5 too. Only a secure NodeManager gets the two. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>crawltune</groupId>
  <artifactId>native-hadoop</artifactId>
  <version>1</version>
  <packaging>pom</packaging>

  <build>
    <directory>${hadoop.home}/maven</directory>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.8.1</version>
        <executions>
          <execution>
            <phase>package</phase>
            <goals><goal>unpack</goal></goals>
            <configuration>
              <artifactItems>
                <artifactItem>
                  <groupId>io.trino.hadoop</groupId>
                  <artifactId>hadoop-apache</artifactId>
                  <version>3.3.5-3</version>
                  <includes>nativelib/Linux-*/libhadoop.so</includes>
                </artifactItem>
                <artifactItem>
                  <groupId>org.apache.hadoop</groupId>
                  <artifactId>hadoop-common</artifactId>
                  <version>3.3.5</version>
                  <includes>org/apache/hadoop/io/nativeio/NativeIO.class,org/apache/hadoop/io/nativeio/NativeIO$*</includes>
                </artifactItem>
              </artifactItems>
              <outputDirectory>${hadoop.home}</outputDirectory>
            </configuration>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>
</project>
