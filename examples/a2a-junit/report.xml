<?xml version="1.0" encoding="utf-8"?>
<testsuites>
  <testsuite name="pytest" tests="3" failures="1" errors="0" timestamp="2026-03-01T12:01:30+00:00">
    <testcase classname="test_refunds" name="test_full"/>
    <testcase classname="test_refunds" name="test_partial">
      <failure message="assert 12.5 == 5.0"/>
    </testcase>
    <testcase classname="test_refunds" name="test_twice"/>
  </testsuite>
</testsuites>
