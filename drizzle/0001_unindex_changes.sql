-- IF EXISTS, because people open the file and may have dropped it themselves.
DROP INDEX IF EXISTS `changes_resource`;
